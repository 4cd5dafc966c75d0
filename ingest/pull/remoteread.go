package pull

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/snappy"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// maxMessageBytes limits a frame, and a sampled reply both as sent and decompressed.
const maxMessageBytes = 1 << 30

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	matchTypes = map[labels.MatchType]prompb.LabelMatcher_Type{
		labels.MatchEqual: prompb.LabelMatcher_EQ, labels.MatchNotEqual: prompb.LabelMatcher_NEQ,
		labels.MatchRegexp: prompb.LabelMatcher_RE, labels.MatchNotRegexp: prompb.LabelMatcher_NRE,
	}
	encodings = map[prompb.Chunk_Encoding]chunkenc.Encoding{
		prompb.Chunk_XOR: chunkenc.EncXOR, prompb.Chunk_XOR2: chunkenc.EncXOR2,
		prompb.Chunk_HISTOGRAM: chunkenc.EncHistogram, prompb.Chunk_HISTOGRAM_ST: chunkenc.EncHistogramST,
		prompb.Chunk_FLOAT_HISTOGRAM: chunkenc.EncFloatHistogram, prompb.Chunk_FLOAT_HISTOGRAM_ST: chunkenc.EncFloatHistogramST,
	}

	// ErrMalformed marks a reply that asking again would not mend.
	ErrMalformed = errors.New("the source's reply cannot be read")

	errTooLarge = fmt.Errorf("%w: it is over the limit of %d MiB; ask for less at a time", ErrMalformed, maxMessageBytes>>20)
)

func (s *Source) remoteRead(ctx context.Context, within sample.Range, to Copier) error {
	request := prompb.ReadRequest{AcceptedResponseTypes: []prompb.ReadRequest_ResponseType{
		prompb.ReadRequest_STREAMED_XOR_CHUNKS, prompb.ReadRequest_SAMPLES,
	}}
	for _, matchers := range s.matchers {
		query := &prompb.Query{StartTimestampMs: within.Min, EndTimestampMs: within.Max}
		for _, m := range matchers {
			query.Matchers = append(query.Matchers, &prompb.LabelMatcher{Type: matchTypes[m.Type], Name: m.Name, Value: m.Value})
		}
		request.Queries = append(request.Queries, query)
	}
	message, err := request.Marshal()
	if err != nil {
		return err
	}
	response, err := s.call(ctx, http.MethodPost, s.endpoint(readPath), http.Header{
		"Content-Type": {"application/x-protobuf"}, "Content-Encoding": {"snappy"}, "Accept-Encoding": {"snappy"},
		"X-Prometheus-Remote-Read-Version": {"0.1.0"},
	}, snappy.Encode(nil, message))
	if err != nil {
		return err
	}
	defer response.Body.Close()

	d := decoder{Copier: to, within: within}
	switch contentType := response.Header.Get("Content-Type"); {
	case strings.HasPrefix(contentType, "application/x-streamed-protobuf"):
		err = d.streamed(bufio.NewReaderSize(response.Body, 64<<10))
	case strings.HasPrefix(contentType, "application/x-protobuf"):
		err = d.sampled(response.Body)
	default:
		err = fmt.Errorf("%w: %s sent %.100q, which is not remote read", ErrMalformed, s, contentType)
	}
	if err != nil {
		return err
	}
	return to.Flush()
}

// A decoder passes one reply on.
type decoder struct {
	Copier
	within sample.Range // sources may send whole chunks that only touch it

	labels   []labelset.Label
	iterator chunkenc.Iterator
	ints     *histogram.Histogram
	floats   *histogram.FloatHistogram
}

func (d *decoder) streamed(r *bufio.Reader) error {
	var frame bytes.Buffer
	for {
		size, err := binary.ReadUvarint(r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if size > maxMessageBytes {
			return errTooLarge
		}
		if frame.Reset(); err == nil {
			_, err = io.CopyN(&frame, r, crc32.Size+int64(size))
		}
		if err != nil {
			return fmt.Errorf("the source's reply broke off: %w", err)
		}
		checksum, message := binary.BigEndian.Uint32(frame.Next(crc32.Size)), frame.Bytes()
		if crc32.Checksum(message, castagnoli) != checksum {
			return errors.New("a frame of the source's reply fails its checksum")
		}
		if err := d.frame(message); err != nil {
			return err
		}
	}
}

func (d *decoder) frame(message []byte) error {
	var response prompb.ChunkedReadResponse
	if err := response.Unmarshal(message); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	for _, chunked := range response.ChunkedSeries {
		series, ok := d.define(chunked.Labels)
		for i := 0; ok && i < len(chunked.Chunks); i++ {
			if err := d.chunk(series, chunked.Chunks[i]); err != nil {
				return fmt.Errorf("%w: %w", ErrMalformed, err)
			}
		}
		if err := d.makeRoom(); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) chunk(series bulk.Series, c prompb.Chunk) (err error) {
	defer func() { // Prometheus' iterators trust their bytes
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a chunk is damaged: %v", cause)
		}
	}()
	chunk, err := chunkenc.FromData(encodings[c.Type], c.Data)
	if err != nil {
		return err
	}
	it := chunk.Iterator(d.iterator)
	d.iterator = it
	for kind := it.Next(); kind != chunkenc.ValNone; kind = it.Next() {
		s := sample.Sample{Start: it.AtST()}
		switch kind {
		case chunkenc.ValHistogram:
			s.Time, d.ints = it.AtHistogram(d.ints)
			s, _ = sample.OfHistogram(nil, s.Time, s.Start, d.ints)
		case chunkenc.ValFloatHistogram:
			s.Time, d.floats = it.AtFloatHistogram(d.floats)
			s, _ = sample.OfFloatHistogram(nil, s.Time, s.Start, d.floats)
		default:
			s.Time, s.Value = it.At()
		}
		d.add(series, s)
	}
	return it.Err()
}

func (d *decoder) sampled(r io.Reader) error {
	compressed, err := io.ReadAll(io.LimitReader(r, maxMessageBytes+1))
	if err != nil {
		return fmt.Errorf("the source's reply broke off: %w", err)
	}
	if size, _ := snappy.DecodedLen(compressed); max(size, len(compressed)) > maxMessageBytes {
		return errTooLarge
	}
	var response prompb.ReadResponse
	message, err := snappy.Decode(nil, compressed)
	if err == nil {
		err = response.Unmarshal(message)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	for _, result := range response.Results {
		for _, series := range result.Timeseries {
			d.timeSeries(series)
			if err := d.makeRoom(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *decoder) timeSeries(ts *prompb.TimeSeries) {
	series, ok := d.define(ts.Labels)
	if !ok {
		return
	}
	for _, s := range ts.Samples {
		d.add(series, sample.Sample{Time: s.Timestamp, Value: s.Value})
	}
	for _, h := range ts.Histograms {
		var s sample.Sample
		if h.IsFloatHistogram() {
			s, _ = sample.OfFloatHistogram(nil, h.Timestamp, 0, h.ToFloatHistogram())
		} else {
			s, _ = sample.OfHistogram(nil, h.Timestamp, 0, h.ToIntHistogram())
		}
		d.add(series, s)
	}
}

func (d *decoder) define(sent []prompb.Label) (_ bulk.Series, ok bool) {
	d.labels = d.labels[:0]
	for _, l := range sent {
		d.labels = append(d.labels, labelset.Label{Name: []byte(l.Name), Value: []byte(l.Value)})
	}
	series, err := d.Loader.Define(nil, d.labels)
	if err != nil {
		d.Invalid(fmt.Errorf("%w, in series %.300s", err, prompb.TimeSeries{Labels: sent}.ToLabels(new(labels.ScratchBuilder), nil)))
	}
	return series, err == nil
}

func (d *decoder) add(series bulk.Series, s sample.Sample) {
	if d.within.Contains(s.Time) {
		d.Loader.Add(series, s)
	}
}

func (d *decoder) makeRoom() error {
	if d.Loader.Full() {
		return d.Flush()
	}
	return nil
}
