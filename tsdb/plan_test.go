package tsdb

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

func testPolicy(openDay rowkey.Day) *Policy {
	p := &Policy{OpenDay: openDay, SizeFloor: math.MinInt64}
	for f := range p.Families {
		p.Families[f].RunDays = 4
	}
	return p
}

func TestWindows(t *testing.T) {
	days := map[rowkey.Day]int64{-2: 1, -1: 1, 0: 1, 3: 1, 4: 1, 5: denseDaySamples, 6: 1, 7: 1, 8: 1, 9: 1}
	require.Equal(t, []window{{-2, -1}, {0, 3}, {4, 4}, {5, 5}, {6, 7}, {8, 8}, {9, 9}}, testPolicy(11).windows(sample.Samples, days))
}

// recordOf makes a record of runs, each given as first day, last day and samples, oldest first.
func recordOf(p *Policy, runs ...[3]int64) *Record {
	c := new(Record)
	for i, r := range runs {
		info := &run.Info{Range: window{rowkey.Day(r[0]), rowkey.Day(r[1])}.times(), Samples: r[2], Seq: uint64(i)}
		info.Policy = p.fingerprint(info)
		c.Runs = append(c.Runs, info)
	}
	return c
}

func sequences(jobs ...job) (all [][]uint64) {
	for _, j := range jobs {
		var seqs []uint64
		for _, info := range j.runs {
			seqs = append(seqs, info.Seq)
		}
		all = append(all, seqs)
	}
	return all
}

func TestMinorCompactionNeverMergesAcrossARun(t *testing.T) {
	p := testPolicy(100)
	one, other, both := [3]int64{1, 1, 1}, [3]int64{2, 2, 1}, [3]int64{1, 2, 1}
	j, due := p.planMinor(recordOf(p, one, other, one, one), 3, 100, nil)
	require.True(t, due)
	require.Equal(t, [][]uint64{{0, 2, 3}}, sequences(j))

	_, due = p.planMinor(recordOf(p, one, both, one, one), 3, 100, nil)
	require.False(t, due)
	j, _ = p.planMinor(recordOf(p, one, both, one, one), 3, 8, nil)
	require.Equal(t, [][]uint64{{0, 1, 2, 3}}, sequences(j), "unless it takes that run in too")
}

func TestStragglersAreMergedWithEachOther(t *testing.T) {
	p := testPolicy(3)
	c := recordOf(p, [3]int64{1, 1, denseDaySamples}, [3]int64{1, 1, 5}, [3]int64{1, 1, 5})
	require.Equal(t, [][]uint64{{1, 2}}, sequences(p.planMajor(c, false)...))
}

func TestMajorCompactionSparesLargeRunsWithStragglers(t *testing.T) {
	p := testPolicy(3)
	const large = 10 * denseDaySamples
	c := recordOf(p, [3]int64{1, 1, large}, [3]int64{1, 1, 5}, [3]int64{2, 2, large}, [3]int64{2, 2, large}, [3]int64{3, 3, 1}, [3]int64{3, 3, 1})
	require.Equal(t, [][]uint64{{2, 3}}, sequences(p.planMajor(c, false)...))
	require.Equal(t, [][]uint64{{0, 1}, {2, 3}, {4, 5}}, sequences(p.planMajor(c, true)...))
}
