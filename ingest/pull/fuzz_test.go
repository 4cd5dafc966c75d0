package pull

import (
	"bufio"
	"bytes"
	"context"
	"testing"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

func FuzzRemoteReadReply(f *testing.F) {
	name, chunk := []prompb.Label{{Name: "__name__", Value: "m"}}, chunkenc.NewXORChunk()
	appender, err := chunk.Appender()
	require.NoError(f, err)
	appender.Append(0, 1, 2)
	for _, reply := range []interface{ Marshal() ([]byte, error) }{
		&prompb.ChunkedReadResponse{ChunkedSeries: []*prompb.ChunkedSeries{{Labels: name, Chunks: []prompb.Chunk{{Type: prompb.Chunk_XOR, Data: chunk.Bytes()}}}}},
		&prompb.ReadResponse{Results: []*prompb.QueryResult{{Timeseries: []*prompb.TimeSeries{{Labels: name, Histograms: []prompb.Histogram{{Sum: 1}}}}}}},
	} {
		message, err := reply.Marshal()
		require.NoError(f, err)
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		loader := bulk.NewLoader(bulk.Options{Lanes: 1, Memory: 1 << 20, Send: func(_ context.Context, packed []byte) (bulk.Receipt, error) {
			return bulk.Receipt{}, new(parcel.Entry).Each(packed, func(*parcel.Entry) error { return nil })
		}})
		flush := func() error { return loader.Flush(t.Context(), func(bulk.Receipt) error { return nil }) }
		d := decoder{Copier: Copier{Loader: loader, Flush: flush, Invalid: func(error) {}}, within: sample.AllTime()}
		_, _, _ = d.frame(data), d.streamed(bufio.NewReader(bytes.NewReader(data))), d.sampled(bytes.NewReader(snappy.Encode(nil, data)))
		require.NoError(t, flush())
		require.NoError(t, loader.Wait(), "whatever was taken makes valid parcels")
	})
}
