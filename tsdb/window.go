package tsdb

import (
	"maps"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// denseDaySamples is the size from which a region's day gets runs of its own.
const denseDaySamples = 2 << 20

// A window is the days of one run, both ends included.
type window struct {
	first, last rowkey.Day
}

func windowOf(info *run.Info) window {
	first, last := info.Days()
	return window{first, last}
}

func (w window) overlaps(o window) bool { return w.first <= o.last && o.first <= w.last }

func (w window) times() sample.Range { return sample.Range{Min: w.first.Start(), Max: w.last.End()} }

// windows divides days, given with their numbers of samples, among runs. A run
// is one day, so that expiry and late samples touch little. But that would make
// thousands of tiny runs of years of sparse data, so small days share one, within
// aligned stretches of RunDays that are over. Before 1970, where a few stray times
// can span centuries, stretches have the square of that length.
func (p *Policy) windows(family sample.Family, days map[rowkey.Day]int64) []window {
	stretchEnd := func(d rowkey.Day) rowkey.Day {
		length := rowkey.Day(p.Families[family].RunDays)
		if d < 0 {
			length *= length
		}
		return d - (d%length+length)%length + length - 1
	}
	var windows []window
	extensible := false
	for _, day := range slices.Sorted(maps.Keys(days)) {
		shares := days[day] < denseDaySamples && stretchEnd(day) < p.OpenDay
		if n := len(windows) - 1; shares && extensible && stretchEnd(windows[n].first) == stretchEnd(day) {
			windows[n].last = day
		} else {
			windows = append(windows, window{day, day})
		}
		extensible = shares
	}
	return windows
}

// daysOf estimates how many samples some runs have in each of their days.
func daysOf(runs []*run.Info) map[rowkey.Day]int64 {
	days := map[rowkey.Day]int64{}
	for _, info := range runs {
		w := windowOf(info)
		for day := w.first; day <= w.last; day++ {
			days[day] += info.Samples / int64(w.last-w.first+1)
		}
	}
	return days
}

// depth returns the most runs that have a day in common.
func depth(runs []*run.Info) (most int) {
	counts := map[rowkey.Day]int{}
	for _, info := range runs {
		for day, last := info.Days(); day <= last; day++ {
			counts[day]++
			most = max(most, counts[day])
		}
	}
	return most
}

func runsOf(c *Record, family sample.Family) (runs []*run.Info) {
	for _, info := range c.Runs {
		if info.Family == family {
			runs = append(runs, info)
		}
	}
	return runs
}
