package wal

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

const sectorBytes = 512

// zeroedLog returns a log whose frames end at an offset, with room for four sectors in the zeros after it.
func zeroedLog(t *testing.T, end int) (vfs.FS, *Local, []entry) {
	fs := vfs.NewMem()
	l, _ := mustOpen(t, fs, 0, Options{})
	entries := commit(t, l, strings.Repeat("a", end-headerLen-2-(smallFramesInARow-1)*smallFrame))
	for range smallFramesInARow - 1 {
		entries = append(entries, commit(t, l, "b")...)
	}
	require.EqualValues(t, end, l.writer.offset)
	require.Equal(t, make([]byte, end), readFile(t, fs, segmentPath(0))[end:])
	return fs, l, entries
}

func withSegment(t *testing.T, b []byte) vfs.FS {
	fs := vfs.NewMem()
	writeFile(t, fs, segmentPath(0), b)
	return fs
}

// eachTear yields a segment as it would be without each non-empty subset of the sectors of the frame from start to end.
func eachTear(whole []byte, start, end int, visit func([]byte)) {
	first, sectors := start/sectorBytes, (end-1)/sectorBytes-start/sectorBytes+1
	for lost := 1; lost < 1<<sectors; lost++ {
		torn := bytes.Clone(whole)
		for i := range sectors {
			if from := (first + i) * sectorBytes; lost>>i&1 == 1 {
				clear(torn[max(start, from):min(end, from+sectorBytes)])
			}
		}
		visit(torn)
	}
}

func TestAFrameOverZerosMayLoseAnyOfItsSectors(t *testing.T) {
	// The header starts a sector, lies within one, and spans two.
	for _, start := range []int{8 * sectorBytes, 8*sectorBytes + 100, 9*sectorBytes - 10} {
		fs, l, entries := zeroedLog(t, start)
		commit(t, l, strings.Repeat("c", 3*sectorBytes))
		end := int(l.writer.offset)
		require.Len(t, readFile(t, fs, segmentPath(0)), 2*start)

		eachTear(readFile(t, fs, segmentPath(0)), start, end, func(torn []byte) {
			fs := withSegment(t, torn)
			require.NoError(t, Salvage(fs, testDir, 0, func(Position, []byte) error { return nil }, func(g Gap) { t.Error(g) }))
			l, replayed := mustOpen(t, fs, 0, Options{})
			require.Equal(t, entries, replayed)
			want := slices.Concat(entries, commit(t, l, "new"))
			_, replayed = mustOpen(t, fs, 0, Options{})
			require.Equal(t, want, replayed)
		})

		// A later frame shows that this one was durable.
		commit(t, l, "later")
		eachTear(readFile(t, fs, segmentPath(0)), start, end, func(damaged []byte) {
			requireDamage(t, withSegment(t, damaged), 0, start)
		})
	}
}

func TestZerosEndAWholeSegment(t *testing.T) {
	for _, closed := range []bool{false, true} {
		fs, l, entries := zeroedLog(t, 8*sectorBytes)
		if closed {
			require.NoError(t, l.Close())
		}
		l, _ = mustOpen(t, fs, 0, Options{})
		entries = append(entries, commit(t, l, "in the next segment")...)
		_, replayed := mustOpen(t, fs, 0, Options{})
		require.Equal(t, entries, replayed)
	}
}

func TestLargeFramesAreNotWrittenTwice(t *testing.T) {
	fs := vfs.NewMem()
	l, _ := mustOpen(t, fs, 0, Options{})
	for range 2 * smallFramesInARow {
		commit(t, l, "small")
		commit(t, l, strings.Repeat("a", smallFrameBytes))
	}
	require.EqualValues(t, l.Stats().Bytes, bytesOnDisk(t, fs))
}
