package regions_test

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestTables(t *testing.T) {
	s := openManual(t, regions.Options{})
	_, err := s.Table("team")
	require.ErrorIs(t, err, regions.ErrNoTable)
	require.ErrorContains(t, err, "halite table create")
	require.NoError(t, s.CreateTable("team", regions.Schema{PreSplit: 16}))
	require.ErrorIs(t, s.CreateTable("team", regions.Schema{}), regions.ErrExists)
	require.ErrorIs(t, s.DropTable(regions.DefaultTable), regions.ErrInvalid)

	want := contents{"m": {at(noon, 1)}}
	read := func(table *regions.Table) (contents, error) {
		got, _, _, err := scan(t, table, tsdb.Request{Range: sample.AllTime()})
		return got, err
	}
	must(must(s.Table("team")).Write(t.Context(), want.batch(sample.Samples)))
	s.inEveryState(func() {
		requireSame(t, want, must(read(must(s.Table("team")))))
		require.Empty(t, s.read("m"))
	})
	dropped := must(s.Table("team"))
	require.Len(t, dropped.Regions(), 16)
	must(dropped.Write(t.Context(), want.batch(sample.Samples)))

	require.NoError(t, s.DropTable("team"))
	require.Empty(t, s.runFiles())
	require.Zero(t, s.Status().MemStoreBytes)
	_, err = dropped.Write(t.Context(), want.batch(sample.Samples))
	require.ErrorIs(t, err, regions.ErrNoTable)
	_, err = read(dropped)
	require.ErrorIs(t, err, regions.ErrNoTable)

	require.NoError(t, s.CreateTable("team", regions.Schema{}))
	require.NotEqual(t, dropped.ID(), must(s.Table("team")).ID())
	s.inEveryState(func() { require.Empty(t, must(read(must(s.Table("team"))))) })
}

func TestInvalidSchemas(t *testing.T) {
	s := openManual(t, regions.Options{})
	oneDay := model.Duration(24 * time.Hour)
	for message, schema := range map[string]regions.Schema{
		"power of two":        {PreSplit: 3},
		"retention is 12m":    {Retention: model.Duration(12 * time.Minute)},
		"TTL of family notes": {Notes: regions.Family{TTL: 1}},
		`"gzip" is not one`:   {Samples: regions.Family{Compression: "gzip"}},
		"versions is -1":      {Exemplars: regions.Family{Versions: -1}},
		"parse error":         {Rules: []regions.RetentionRule{{Selector: "{env=", Retention: oneDay}}},
		"is 0s":               {Rules: []regions.RetentionRule{{Selector: "m"}}},
		"divides a day":       {Downsample: regions.Downsample{After: oneDay, Interval: model.Duration(7 * time.Minute)}},
	} {
		err := s.CreateTable("t", schema)
		require.ErrorIs(t, err, regions.ErrInvalid)
		require.ErrorContains(t, err, message)
	}
	require.ErrorIs(t, s.CreateTable("../t", regions.Schema{}), regions.ErrInvalid)
	require.ErrorIs(t, s.AlterTable(regions.DefaultTable, func(schema *regions.Schema) { schema.PreSplit = 8 }), regions.ErrInvalid)
}

func TestTheStoredLayoutWins(t *testing.T) {
	var log bytes.Buffer
	s := openManual(t, regions.Options{PreSplit: 2, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	s.opts.PreSplit = 8
	s.restart()
	require.Len(t, s.table().Regions(), 2)
	require.Contains(t, log.String(), "the stored layout wins")
}
