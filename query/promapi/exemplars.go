package promapi

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// An exemplarSeries holds samples whose Blob is an exemplar's labels.
type exemplarSeries struct {
	labels    labels.Labels
	exemplars []sample.Sample
}

func exemplars(c *call) (reply, error) {
	p := &c.params
	start, end, text := p.optionalTime("start", earliest), p.optionalTime("end", latest), p.text("query")
	if end.Before(start) {
		p.refuse(errors.New("end timestamp must not be before start timestamp"))
	}
	if p.check("query", checkComplexity(text)); p.err != nil {
		return reply{}, p.err
	}
	if err := c.start(control.Request{Kind: "query_exemplars", Text: text, Start: start, End: end}, text); err != nil {
		return reply{}, err
	}
	expr, err := c.api.parser.ParseExpr(text)
	if err != nil {
		return reply{}, failure.Invalid.Wrap(err)
	}
	selectors := parser.ExtractSelectors(expr)
	if len(selectors) == 0 {
		return reply{}, nil
	}
	var found []exemplarSeries
	req := tsdb.Request{Family: sample.Exemplars, Range: sample.Range{Min: start.UnixMilli(), Max: end.UnixMilli()}}
	for _, req.Matchers = range selectors {
		if found, err = c.appendExemplars(found, req); err != nil {
			return reply{}, err
		}
	}
	slices.SortFunc(found, func(a, b exemplarSeries) int { return labels.Compare(a.labels, b.labels) })
	found = slices.CompactFunc(found, func(a, b exemplarSeries) bool { return labels.Equal(a.labels, b.labels) })
	return reply{data: func(e *promjson.Encoder) { encodeExemplars(e, found) }}, nil
}

func (c *call) appendExemplars(found []exemplarSeries, req tsdb.Request) ([]exemplarSeries, error) {
	err := engine.EachSeries(c.ctx, c.table, req, 1, func(ls labels.Labels, series *tsdb.Series) error {
		list, err := c.copyExemplars(ls, &series.Column)
		found = append(found, exemplarSeries{ls, list})
		return err
	})
	return found, err
}

func (c *call) copyExemplars(ls labels.Labels, column *sample.Column) ([]sample.Sample, error) {
	bytes := int(unsafe.Sizeof(exemplarSeries{})) + int(ls.ByteSize()) + column.Len()*int(unsafe.Sizeof(sample.Sample{}))
	for _, blob := range column.Blobs {
		bytes += len(blob)
	}
	if err := c.query.Reserve(int64(bytes)); err != nil {
		return nil, err
	}
	list := make([]sample.Sample, column.Len())
	for i := range list {
		list[i] = column.At(i)
		list[i].Blob = slices.Clone(list[i].Blob)
	}
	return list, nil
}

func encodeExemplars(e *promjson.Encoder, found []exemplarSeries) {
	e.Raw("[")
	for i := 0; i < len(found) && e.Element(i); i++ {
		e.Raw(`{"seriesLabels":`)
		e.Labels(found[i].labels)
		e.Raw(`,"exemplars":[`)
		for j, list := 0, found[i].exemplars; j < len(list) && e.Element(j); j++ {
			e.Raw(`{"labels":`)
			e.LabelSet(list[j].Blob)
			e.Raw(`,"value":`)
			e.Float(list[j].Value)
			e.Raw(`,"timestamp":`)
			e.Time(list[j].Time)
			e.Raw("}")
		}
		e.Raw("]}")
	}
	e.Raw("]")
}
