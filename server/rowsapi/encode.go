package rowsapi

import (
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/value"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/rows"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// encodeRows returns messages that share the rows' columns.
func encodeRows(list []rows.Row, shareTimes bool) (_ []*rowsv1.Row, err error) {
	encoded := make([]*rowsv1.Row, len(list))
	firstWith := map[*int64]uint32{}
	for i := range list {
		r := &list[i]
		row := &rowsv1.Row{
			Key: r.Key.String(), Region: r.Region, BaseTime: r.Key.Day.Start(),
			Labels: encodeLabels(r.Labels), Family: rowsv1.Family(r.Family), Size: uint32(r.Size),
		}
		if row.Cells, err = encodeCells(&r.Cells, r.Family); err != nil {
			return nil, err
		}
		if row.Overwritten, err = encodeCells(&r.Overwritten, r.Family); err != nil {
			return nil, err
		}
		if shareTimes && row.Cells != nil {
			if row.TimesOf = firstWith[&r.Cells.Times[0]]; row.TimesOf == 0 {
				firstWith[&r.Cells.Times[0]] = uint32(i + 1)
			} else {
				row.Cells.Times = nil
			}
		}
		encoded[i] = row
	}
	return encoded, nil
}

// encodeLabels cuts all the strings from one copy of the set.
func encodeLabels(set labelset.Set) map[string]string {
	labels, text := map[string]string{}, string(set)
	within := func(part []byte) string { return text[cap(set)-cap(part):][:len(part)] }
	for name, value := range set.All() {
		labels[within(name)] = within(value)
	}
	return labels
}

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
