package pull

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/tsdb/sample"
)

func oneSeries(t testing.TB) []byte {
	chunk := chunkenc.NewXORChunk()
	appender, err := chunk.Appender()
	require.NoError(t, err)
	appender.Append(0, 1, 2)
	message, err := (&prompb.ChunkedReadResponse{ChunkedSeries: []*prompb.ChunkedSeries{{
		Labels: []prompb.Label{{Name: "__name__", Value: "m"}},
		Chunks: []prompb.Chunk{{Type: prompb.Chunk_XOR, Data: chunk.Bytes()}},
	}}}).Marshal()
	require.NoError(t, err)
	return message
}

func framed(message []byte) []byte {
	head := binary.AppendUvarint(nil, uint64(len(message)))
	return append(binary.BigEndian.AppendUint32(head, crc32.Checksum(message, castagnoli)), message...)
}

func readStream(stream []byte) error {
	to := Copier{Loader: bulk.NewLoader(bulk.Options{}), Flush: func() error { return nil }, Invalid: func(error) {}}
	return (&decoder{Copier: to, within: sample.AllTime()}).streamed(bufio.NewReader(bytes.NewReader(stream)))
}

func TestADamagedStreamFails(t *testing.T) {
	whole := framed(oneSeries(t))
	require.NoError(t, readStream(whole))
	for n := 1; n < len(whole); n++ {
		require.ErrorContains(t, readStream(whole[:n]), "broke off")
	}
	whole[len(whole)-1]++
	require.ErrorContains(t, readStream(whole), "checksum")
}

func FuzzFrame(f *testing.F) {
	f.Add(oneSeries(f))
	f.Fuzz(func(t *testing.T, message []byte) {
		if err := readStream(framed(message)); err != nil {
			require.ErrorIs(t, err, ErrMalformed)
		}
	})
}
