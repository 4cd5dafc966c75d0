package export

import (
	"context"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	parcelBytes = 128 << 10
	// A scan holds one whole series, so a range is halved until it has about this many samples of each.
	seriesSamples = 1 << 20
	// workingBytes covers a parcel and its text; sampleBytes, a sample in a scan.
	workingBytes = 4 << 20
	sampleBytes  = 32
)

// A Request says what to export: the series that match any of the selectors.
type Request struct {
	Selectors tsdb.Selectors
	Range     sample.Range
	Exemplars bool
}

// A Header is what a Writer must know before the first series.
type Header struct {
	Metrics, LabelNames []string // sorted; only for the formats that need them
	Metadata            []metadata.Entry
}

// A Destination takes an export.
type Destination interface {
	Begin(Header) error
	// Write takes a parcel, which is valid only during the call.
	Write(parcel []byte) error
	// End marks the export as complete, or else as failed for a cause.
	End(cause error) error
}

// Read sends to dst all that a format needs of the selected series. Each series
// ascends in time. Writes made meanwhile may or may not show. The caller ends dst.
func Read(ctx context.Context, table *regions.Table, req Request, format Format, dst Destination) error {
	header, err := readHeader(ctx, table, &req, format)
	if err != nil {
		return err
	}
	if err := dst.Begin(header); err != nil {
		return err
	}
	if req.Exemplars = format == JSONLines; format != OpenMetrics {
		return scanner.Each(ctx, table, rowkey.AllSalts(), &req, dst.Write)
	}
	// OpenMetrics forbids a metric to be interleaved with others, as the regions would have it.
	for _, metric := range header.Metrics {
		if err := scanner.Each(ctx, table, rowkey.AllSalts(), req.only(metric), dst.Write); err != nil {
			return err
		}
	}
	return nil
}

func readHeader(ctx context.Context, table *regions.Table, req *Request, format Format) (h Header, err error) {
	if format == JSONLines || format == OpenMetrics {
		if h.Metadata, err = metadata.Read(ctx, table, ""); err != nil {
			return h, err
		}
	}
	switch lookup := (engine.Lookup{Selectors: req.Selectors, Range: req.Range}); format {
	case CSV:
		h.LabelNames, err = lookup.LabelNames(ctx, table)
	case OpenMetrics:
		h.Metrics, err = lookup.LabelValues(ctx, table, model.MetricNameLabel)
	}
	return h, err
}

// only narrows a request to one metric.
func (r Request) only(metric string) *Request {
	isName := func(m *labels.Matcher) bool { return m.Name == model.MetricNameLabel }
	exactly := labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, metric)
	var selectors tsdb.Selectors
	for _, matchers := range r.Selectors {
		if !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return isName(m) && !m.Matches(metric) }) {
			selectors = append(selectors, append(slices.DeleteFunc(slices.Clone(matchers), isName), exactly))
		}
	}
	r.Selectors = selectors
	return &r
}

var scanner = regions.NewCoprocessor("export.scan", func(ctx context.Context, s regions.Share, req *Request, emit func([]byte) error) error {
	sc := scan{share: s, emit: emit}
	families := []sample.Family{sample.Samples}
	if req.Exemplars {
		families = append(families, sample.Exemplars)
	}
	for i, matchers := range req.Selectors {
		sc.earlier = req.Selectors[:i]
		for _, family := range families {
			if err := sc.read(ctx, tsdb.Request{Family: family, Matchers: matchers, Range: req.Range}); err != nil {
				return err
			}
		}
	}
	return sc.flush()
})

// A scan packs one server's share of an export.
type scan struct {
	share   regions.Share
	earlier tsdb.Selectors // whose series have been sent already
	emit    func([]byte) error

	parcel []byte
	set    labelset.Set
}

func (sc *scan) read(ctx context.Context, req tsdb.Request) error {
	tooLong, err := sc.readIfShort(ctx, req)
	if !tooLong {
		return err
	}
	early, late := req, req
	early.Range.Max = req.Range.Min + int64(uint64(req.Range.Max-req.Range.Min)/2)
	late.Range.Min = early.Range.Max + 1
	if err := sc.read(ctx, early); err != nil {
		return err
	}
	return sc.read(ctx, late)
}

func (sc *scan) readIfShort(ctx context.Context, req tsdb.Request) (tooLong bool, _ error) {
	selections, err := sc.share.Select(ctx, req)
	if err != nil {
		return false, fragment.StorageError(err)
	}
	samples := 0
	for _, s := range selections {
		defer s.Close()
		samples = max(samples, s.UsualSamples())
	}
	account := control.FromContext(ctx)
	// A small memory limit asks for shorter stretches still.
	if most := min(seriesSamples, account.MemoryLimit()/4/sampleBytes); int64(samples) > most && req.Range.Min < req.Range.Max {
		return true, nil
	}
	bytes := int64(workingBytes + sampleBytes*samples)
	if err := account.Reserve(bytes); err != nil {
		return false, err
	}
	defer account.Release(bytes)
	for _, s := range selections {
		for part := range s.Parts() {
			err := fragment.Scan(ctx, s, part, func(series *tsdb.Series) error {
				sc.set = s.Index().AppendSet(sc.set[:0], series.ID)
				return sc.add(req.Family, &series.Column)
			})
			if err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

func (sc *scan) add(family sample.Family, c *sample.Column) error {
	if len(sc.earlier) > 0 && matchesAny(sc.earlier, sc.set.Labels()) {
		return nil
	}
	for piece := range parcel.Pieces(c) {
		if sc.parcel = parcel.Append(sc.parcel, family, sc.set, &piece); len(sc.parcel) < parcelBytes {
			continue
		}
		if err := sc.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scan) flush() error {
	full := sc.parcel
	if sc.parcel = sc.parcel[:0]; len(full) == 0 {
		return nil
	}
	return sc.emit(full)
}

func matchesAny(selectors tsdb.Selectors, ls labels.Labels) bool {
	return slices.ContainsFunc(selectors, func(matchers []*labels.Matcher) bool {
		return !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return !m.Matches(ls.Get(m.Name)) })
	})
}
