package regions_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestAFloodDoesNotShortenAnotherTablesHistory(t *testing.T) {
	const quietDays = 10
	s := openManual(t, regions.Options{PreSplit: 1})
	require.NoError(t, s.CreateTable("flood", regions.Schema{PreSplit: 1}))
	flood := func(series int, at int64) regions.Written {
		return must(must(s.Table("flood")).Write(t.Context(), manySeries("m", 0, series, at).batch(sample.Samples)))
	}
	requireWhole := func() { require.Len(t, s.read(`m{n="0"}`)[`m{n="0"}`], 10*quietDays) }
	for age := range int64(quietDays) {
		s.write(manySeries("m", 0, 40, noon-(age+1)*day))
	}
	s.flush()
	s.opts.RetentionSize = 4 * s.Status().RunBytes
	s.restart()

	for range 8 {
		flood(400, s.now.Load()-hour)
		s.pass(day)
		require.Less(t, s.Status().RunBytes, s.opts.RetentionSize)
	}
	s.restart()
	requireWhole()
	require.Greater(t, s.Status().RunBytes, s.opts.RetentionSize/2, "the flood has what the other leaves")
	require.Equal(t, 10, flood(1, noon).Refused)
	snapshot := must(s.Snapshot(t.Context()))
	for _, entry := range snapshot.Manifest().Catalog.Tables {
		require.Equal(t, entry.Name == "flood", entry.SizeFloor != nil, "a backup has the floors")
	}
	snapshot.Close()

	flood(4000, s.now.Load()-hour)
	s.flush()
	s.pass(minute)
	require.Greater(t, s.Status().RunBytes, s.opts.RetentionSize, "today stays")
	requireWhole()
	s.pass(day)
	require.Less(t, s.Status().RunBytes, s.opts.RetentionSize)
	requireWhole()
}
