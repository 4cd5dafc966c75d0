package wal

import (
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
)

// smallFrame is the length of a frame that holds one letter.
const smallFrame = headerLen + 2

// threeSegments returns a log of the segments after 0, 2 and 4, with two frames each.
func threeSegments(tb testing.TB) (vfs.FS, *Local, []entry) {
	tb.Helper()
	fs := vfs.NewMem()
	l, _ := mustOpen(tb, fs, 0, Options{SegmentBytes: 2 * smallFrame})
	var entries []entry
	for _, letter := range "abcdef" {
		entries = append(entries, commit(tb, l, string(letter))...)
	}
	return fs, l, entries
}

func requireDamage(t *testing.T, fs vfs.FS, after Position, offset int) {
	t.Helper()
	_, _, err := open(fs, 0, Options{})
	var damage *CorruptionError
	require.ErrorAs(t, err, &damage)
	require.Equal(t, segmentPath(after), damage.File)
	require.EqualValues(t, offset, damage.Offset)
}

func TestEveryFlippedByteIsLocated(t *testing.T) {
	for _, closed := range []bool{false, true} {
		for _, after := range []Position{0, 2, 4} {
			for i := range 2 * smallFrame {
				fs, l, entries := threeSegments(t)
				if closed {
					require.NoError(t, l.Close())
				}
				b := readFile(t, fs, segmentPath(after))
				b[i] ^= 0x10
				writeFile(t, fs, segmentPath(after), b)
				if mayBeTorn := !closed && after == 4 && i >= smallFrame; mayBeTorn {
					_, replayed := mustOpen(t, fs, 0, Options{})
					require.Equal(t, entries[:5], replayed)
				} else {
					requireDamage(t, fs, after, i/smallFrame*smallFrame)
				}
			}
		}
	}
}

func TestShortenedSegments(t *testing.T) {
	for n := range 2 * smallFrame {
		fs, _, _ := threeSegments(t)
		writeFile(t, fs, segmentPath(2), readFile(t, fs, segmentPath(2))[:n])
		requireDamage(t, fs, 2, n/smallFrame*smallFrame)

		// In the last segment it is a torn tail, which must not trouble later starts either.
		fs, _, entries := threeSegments(t)
		writeFile(t, fs, segmentPath(4), readFile(t, fs, segmentPath(4))[:n])
		l, replayed := mustOpen(t, fs, 0, Options{})
		require.Equal(t, entries[:4+n/smallFrame], replayed)
		want := slices.Concat(replayed, commit(t, l, "new"))
		_, replayed = mustOpen(t, fs, 0, Options{})
		require.Equal(t, want, replayed)
	}
}

func TestMissingSegments(t *testing.T) {
	fs, _, _ := threeSegments(t)
	require.NoError(t, fs.Remove(segmentPath(0)))
	requireDamage(t, fs, 2, 0)

	fs, _, entries := threeSegments(t)
	require.NoError(t, fs.Remove(segmentPath(2)))
	requireDamage(t, fs, 0, 2*smallFrame)
	_, replayed := mustOpen(t, fs, 4, Options{})
	require.Equal(t, entries[4:], replayed, "nobody needs the missing records")

	fs, l, _ := threeSegments(t)
	require.NoError(t, l.Truncate(2))
	require.NoError(t, fs.Remove(segmentPath(2)))
	_, _, err := open(fs, 0, Options{})
	require.ErrorContains(t, err, "records 3 to 4 are missing")
}

func TestFrameInsideARecordIsNotDamage(t *testing.T) {
	fs, l, entries := threeSegments(t)
	commit(t, l, string(readFile(t, fs, segmentPath(4))))
	b := readFile(t, fs, segmentPath(6))
	clear(b[:headerLen])
	writeFile(t, fs, segmentPath(6), b)
	_, replayed := mustOpen(t, fs, 0, Options{})
	require.Equal(t, entries, replayed)
}

func TestLaterFormatIsRefused(t *testing.T) {
	fs, _, _ := threeSegments(t)
	writeFile(t, fs, testDir+"/notes.txt", nil)
	mustOpen(t, fs, 0, Options{})
	writeFile(t, fs, testDir+"/after-0000000000000006.v2.wal", nil)
	_, _, err := open(fs, 0, Options{})
	require.ErrorContains(t, err, "v2.wal is unknown to this release")
}

// FuzzSegment puts any bytes after a frame that has valid checksums and any payload.
func FuzzSegment(f *testing.F) {
	f.Add(uint64(1), []byte("\x01a\x00"), []byte("torn"))
	f.Add(uint64(7), []byte("\x05a"), readFile(f, vfs.Default, "testdata/after-0000000000000000.v1.wal"))
	f.Fuzz(func(t *testing.T, first uint64, payload, tail []byte) {
		fs, head := vfs.NewMem(), append(newFrame(), payload...)
		head.seal(0, Position(first))
		writeFile(t, fs, segmentPath(0), slices.Concat(head, tail))
		l, replayed, err := open(fs, 0, Options{})
		if err != nil {
			require.ErrorAs(t, err, new(*CorruptionError))
			return
		}
		want := slices.Concat(replayed, commit(t, l, "new"))
		_, replayed = mustOpen(t, fs, 0, Options{})
		require.Equal(t, want, replayed)
	})
}
