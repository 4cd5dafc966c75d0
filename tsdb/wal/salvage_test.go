package wal

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

// Salvage must find a gap exactly when Open fails, and lose nothing outside it.
func TestSalvageAgreesWithOpen(t *testing.T) {
	const records, floor = 12, 1
	text := func(p Position) []byte { return fmt.Append(nil, "record ", p) }
	intact := vfs.NewCrashableMem()
	log, err := Open(intact, "wal", 0, nil, Options{SegmentBytes: 100})
	require.NoError(t, err)
	for p := Position(1); p <= records; p++ {
		_, err := log.Append(text(p))
		if require.NoError(t, err); p%3 != 1 {
			require.NoError(t, log.Sync(p))
		}
	}
	require.NoError(t, log.Close())

	check := func(name string, contents []byte, mostLost Position) {
		t.Helper()
		files := intact.CrashClone(vfs.CrashCloneCfg{})
		if require.NoError(t, files.Remove(name)); contents != nil {
			f, err := files.Create(name, writeCategory)
			require.NoError(t, err)
			_, err = f.Write(slices.Clone(contents))
			require.NoError(t, errors.Join(err, f.Close()))
		}
		var salvaged, replayed []Position
		var gaps []Gap
		require.NoError(t, Salvage(files, "wal", floor, func(p Position, record []byte) error {
			require.Equal(t, text(p), record)
			salvaged = append(salvaged, p)
			return nil
		}, func(g Gap) { gaps = append(gaps, g) }))

		log, err := Open(files, "wal", floor, func(p Position, _ []byte) error { replayed = append(replayed, p); return nil }, Options{})
		if err == nil {
			require.NoError(t, log.Close())
			require.Empty(t, gaps)
			require.Equal(t, replayed, salvaged)
			return
		}
		require.Len(t, gaps, 1)
		require.ErrorContains(t, err, gaps[0].Error())
		var want []Position
		for p := Position(floor + 1); p <= records; p++ {
			if p <= gaps[0].After || p > gaps[0].Through {
				want = append(want, p)
			}
		}
		require.Equal(t, want, salvaged)
		require.LessOrEqual(t, gaps[0].Through-gaps[0].After, mostLost)
	}
	segments, _, err := directory{intact, "wal"}.list()
	require.NoError(t, err)
	require.Len(t, segments, 3)
	for _, after := range segments {
		name := directory{intact, "wal"}.file(segmentFormat, after)
		f, err := intact.Open(name)
		require.NoError(t, err)
		contents, err := io.ReadAll(f)
		require.NoError(t, errors.Join(err, f.Close()))
		check(name, nil, records)
		for i := range contents {
			check(name, contents[:i], records)
			contents[i] ^= 0x10
			check(name, contents, 2)
			contents[i] ^= 0x10
		}
	}
}
