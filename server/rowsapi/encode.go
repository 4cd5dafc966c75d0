package rowsapi

import (
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/value"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/rows"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// encodeRows returns messages that share the rows' columns.
func encodeRows(page rows.Page, compact bool) (_ []*rowsv1.Row, err error) {
	encoded := make([]*rowsv1.Row, len(page.Rows))
	for i := range page.Rows {
		r := &page.Rows[i]
		row := &rowsv1.Row{Key: r.Key.String(), Region: r.Region, BaseTime: r.Key.Day.Start(), Family: rowsv1.Family(r.Family), Size: uint32(r.Size)}
		if row.Cells, err = encodeCells(&r.Cells, r.Family); err != nil {
			return nil, err
		}
		if row.Overwritten, err = encodeCells(&r.Overwritten, r.Family); err != nil {
			return nil, err
		}
		if compact {
			row.LabelPairs = labelPairs(r.Labels)
		} else {
			row.Labels = encodeLabels(r.Labels)
		}
		if len(page.Times) > 0 {
			if row.TimesNumber = page.Times[i].Number; !page.Times[i].IsNew {
				row.Cells.Times = nil
			}
		}
		encoded[i] = row
	}
	return encoded, nil
}

// labelPairs cuts all the strings from one copy of the set.
func labelPairs(set labelset.Set) []string {
	const usualLabels = 10
	pairs, text := make([]string, 0, 2*usualLabels), string(set)
	next := func(length int) (part string) {
		from := protowire.SizeVarint(uint64(length))
		part, text = text[from:][:length], text[from+length:]
		return part
	}
	for name, value := range set.All() {
		pairs = append(pairs, next(len(name)), next(len(value)))
	}
	return pairs
}

func encodeLabels(set labelset.Set) map[string]string { return rowsv1.LabelsOf(labelPairs(set)) }

func encodeCells(c *sample.Column, family sample.Family) (*rowsv1.Cells, error) {
	if c.Len() == 0 {
		return nil, nil
	}
	cells := &rowsv1.Cells{Times: c.Times, Values: c.Values}
	if c.IsPlain() && !slices.ContainsFunc(c.Values, value.IsStaleNaN) {
		return cells, nil
	}
	// A column that storage has filled with zeros is left out, so that a row reads the same wherever it is kept.
	if slices.ContainsFunc(c.Starts, func(t int64) bool { return t != 0 }) {
		cells.Starts = c.Starts
	}
	for i := range c.Len() {
		if err := encodeCell(cells, i, c.At(i), family); err != nil {
			return nil, err
		}
	}
	if slices.Contains(cells.Kinds, rowsv1.Kind_INT) {
		cells.Ints = c.Ints
	}
	return cells, nil
}

// encodeCell fills in what cell i has besides its time and numbers.
func encodeCell(cells *rowsv1.Cells, i int, s sample.Sample, family sample.Family) (err error) {
	var kind rowsv1.Kind
	n := len(cells.Values)
	switch {
	case family == sample.Exemplars:
		kind = rowsv1.Kind_EXEMPLAR
		cells.Exemplars = append(cells.Exemplars, &rowsv1.Exemplar{Labels: encodeLabels(s.Blob)})
	case family == sample.Notes:
		kind = rowsv1.Kind_NOTE
		cells.Texts = append(cells.Texts, strings.ToValidUTF8(string(s.Blob), "\uFFFD"))
	case s.IsStale():
		kind = rowsv1.Kind_STALE
	case s.Kind == sample.Int:
		kind = rowsv1.Kind_INT
	case s.Kind.IsHistogram():
		if kind = rowsv1.Kind_HISTOGRAM; s.Kind == sample.FloatHistogram {
			kind = rowsv1.Kind_FLOAT_HISTOGRAM
		}
		if cells.Histograms == nil {
			cells.Histograms = slices.Repeat([]*rowsv1.Histogram{{}}, n)
		}
		cells.Histograms[i], err = encodeHistogram(s)
	default:
		return nil
	}
	if cells.Kinds == nil {
		cells.Kinds = make([]rowsv1.Kind, n)
	}
	cells.Kinds[i] = kind
	return err
}
