package index

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/labelset"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func encode(tb testing.TB, x *Index, ids *roaring.Bitmap) (blocks [][]byte) {
	tb.Helper()
	require.NoError(tb, x.EncodeSegment(ids, func(block []byte) error {
		blocks = append(blocks, block)
		return nil
	}))
	return blocks
}

func load(tb testing.TB, blocks [][]byte) *Index {
	tb.Helper()
	x := New()
	for _, block := range blocks {
		require.NoError(tb, x.LoadBlock(block, nil))
	}
	return x
}

// golden returns series that take every kind of step, and their block.
func golden(tb testing.TB) (reference, []byte) {
	tb.Helper()
	ref, id := reference{1000: labels.FromStrings("instance", "db-1", "ünï", "códe")}, uint32(0)
	for _, host := range []string{"web-1", "web-2", "db-1", "web-10", "web-11", "web-12"} {
		for _, le := range []string{"0.1", "1", "+Inf"} {
			ref[id] = labels.FromStrings("__name__", "http_request_duration_seconds_bucket", "instance", host, "job", "web", "le", le)
			id++
		}
		ref[id] = labels.FromStrings("__name__", "http_request_duration_seconds_count", "instance", host)
		ref[id+1] = labels.FromStrings("__name__", "process_http_request_duration_seconds_count", "instance", "web-1", "n", host)
		id += 5
	}
	x := New()
	for id, ls := range ref {
		x.Insert(id, labelset.FromLabels(ls))
	}
	return ref, encode(tb, x, x.All())[0]
}

func TestGoldenBlock(t *testing.T) {
	const path = "testdata/v1.block"
	ref, block := golden(t)
	if *update {
		require.NoError(t, os.WriteFile(path, block, 0o600))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	requireHolds(t, ref, load(t, [][]byte{stored}))
	// Another release of zstd may compress the same sections differently.
	require.Equal(t, must(unpack(stored)), must(unpack(block)))
}

func TestLargeSegmentsAreCut(t *testing.T) {
	for name, c := range map[string]struct{ series, labels, valueBytes int }{
		"many series": {blockSeries + 1, 1, 0},
		"many labels": {blockLabels/256 + 1, 256, 0},
		"long values": {6, 1, 250 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			var shared labelset.Set
			for i := range c.labels - 1 {
				shared = labelset.AppendLabel(shared, fmt.Sprintf("a%03d", i), "v")
			}
			x := New()
			for id := range c.series {
				x.Insert(uint32(id), labelset.AppendLabel(shared, "z", fmt.Sprint(id, strings.Repeat("v", c.valueBytes))))
			}
			blocks := encode(t, x, x.All())
			require.Len(t, blocks, 2)
			slices.Reverse(blocks)
			loaded := load(t, blocks)
			require.Equal(t, c.series, loaded.Len())
			for id := range uint32(c.series) {
				requireSameList(t, x.AppendSet(nil, id), loaded.AppendSet(nil, id))
			}
			full := errors.New("disk full")
			require.ErrorIs(t, x.EncodeSegment(x.All(), func([]byte) error { return full }), full)
		})
	}
}

func TestDamagedBlocksChangeNothing(t *testing.T) {
	_, block := golden(t)
	x := New()
	for i := range block {
		require.Error(t, x.LoadBlock(block[:i], nil))
		damaged := slices.Clone(block)
		damaged[i] ^= 1 << (i % 8)
		require.Error(t, x.LoadBlock(damaged, nil))
	}
	require.Zero(t, x.Len())
}

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(body), crc32.Checksum(body, castagnoli))
}

func TestRefusedBlocks(t *testing.T) {
	require.ErrorContains(t, New().LoadBlock(withChecksum([]byte{2}), nil), "format version 2")

	huge := sections{textSection: make([]byte, maxSectionBytes+1)}
	require.ErrorContains(t, New().LoadBlock(huge.pack(), nil), "section 1")

	_, block := golden(t)
	x := New()
	x.Insert(0, setOf("a", "1"))
	require.ErrorContains(t, x.LoadBlock(block, nil), "series id 0 names both")
}

// requireSoundOrRefused checks that whatever a block yields is canonical and can be found.
func requireSoundOrRefused(t *testing.T, block []byte) {
	t.Helper()
	x := New()
	if x.LoadBlock(block, nil) != nil {
		require.Zero(t, x.Len())
		return
	}
	ref := reference{}
	for id := range each(x.All()) {
		names := map[string]string{}
		x.Labels(id).Range(func(l labels.Label) { names[l.Name] = l.Value })
		require.NotContains(t, names, "")
		ref[id] = labels.FromMap(names)
	}
	requireHolds(t, ref, x)
}

func TestMalformedSections(t *testing.T) {
	_, block := golden(t)
	rng := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		s := must(unpack(slices.Clone(block)))
		section := &s[rng.IntN(sectionCount)]
		if i := rng.IntN(len(*section)); rng.IntN(8) == 0 {
			*section = (*section)[:i]
		} else {
			(*section)[i] = byte(rng.IntN(1 << rng.IntN(9)))
		}
		requireSoundOrRefused(t, s.pack())
	}
}

func FuzzSections(f *testing.F) {
	_, block := golden(f)
	s := must(unpack(block))
	f.Add(s[0], s[1], s[2], s[3], s[4])
	f.Fuzz(func(t *testing.T, ids, text, patterns, rows, numbers []byte) {
		requireSoundOrRefused(t, (&sections{ids, text, patterns, rows, numbers}).pack())
	})
}

func FuzzBlock(f *testing.F) {
	_, block := golden(f)
	f.Add(block[:len(block)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) { requireSoundOrRefused(t, withChecksum(body)) })
}
