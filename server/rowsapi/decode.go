package rowsapi

import (
	"errors"
	"fmt"
	"math"

	"github.com/prometheus/prometheus/model/value"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/rows"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const maxNoteBytes = 64 << 10

// decodeCells appends a series' cells to dst.
func decodeCells(dst []sample.Sample, c *rowsv1.Cells, family rowsv1.Family) ([]sample.Sample, error) {
	n := len(c.GetTimes())
	if n == 0 {
		return dst, errors.New("the series has no cells.times")
	}
	if err := c.CheckLengths(); err != nil {
		return dst, err
	}
	if len(c.Kinds) == 0 && len(c.Ints) > 0 && len(c.Values) > 0 {
		return dst, errors.New("the cells have both values and ints: add kinds, to say which each one uses")
	}
	for i := range n {
		s, err := decodeCell(c, i, family)
		if err != nil {
			return dst, fmt.Errorf("cell %d: %w", i, err)
		}
		dst = append(dst, s)
	}
	return dst, nil
}

func kindOf(c *rowsv1.Cells, i int, family rowsv1.Family) rowsv1.Kind {
	switch {
	case len(c.Kinds) > 0:
		return c.Kinds[i]
	case len(c.Texts) > 0:
		return rowsv1.Kind_NOTE
	case len(c.Exemplars) > 0 || family == rowsv1.Family_EXEMPLARS:
		return rowsv1.Kind_EXEMPLAR
	case len(c.Ints) > 0:
		return rowsv1.Kind_INT
	case len(c.Histograms) == 0:
		return rowsv1.Kind_FLOAT
	case hasFloatCounts(c.Histograms[i]):
		return rowsv1.Kind_FLOAT_HISTOGRAM
	}
	return rowsv1.Kind_HISTOGRAM
}

// strayColumn names a column in which a cell has something that its kind would lose.
func strayColumn(c *rowsv1.Cells, i int, kind rowsv1.Kind) string {
	switch {
	case len(c.Ints) > 0 && kind != rowsv1.Kind_INT && c.Ints[i] != 0:
		return "ints"
	case len(c.Texts) > 0 && kind != rowsv1.Kind_NOTE && c.Texts[i] != "":
		return "texts"
	case len(c.Exemplars) > 0 && kind != rowsv1.Kind_EXEMPLAR && len(c.Exemplars[i].GetLabels()) > 0:
		return "exemplars"
	case len(c.Histograms) > 0 && kind != rowsv1.Kind_HISTOGRAM && kind != rowsv1.Kind_FLOAT_HISTOGRAM && proto.Size(c.Histograms[i]) > 0:
		return "histograms"
	}
	return ""
}

func decodeCell(c *rowsv1.Cells, i int, family rowsv1.Family) (s sample.Sample, err error) {
	kind := kindOf(c, i, family)
	if kind.Family() != family {
		return s, fmt.Errorf("a cell of kind %s belongs in family %s, not %s", kind, kind.Family(), family)
	}
	if column := strayColumn(c, i, kind); column != "" {
		return s, fmt.Errorf("a cell of kind %s cannot hold what it has in cells.%s: set its kind", kind, column)
	}
	lacks := func(column string) error { return fmt.Errorf("a cell of kind %s needs cells.%s", kind, column) }
	s.Time = c.Times[i]
	if len(c.Values) > 0 {
		s.Value = c.Values[i]
	} else if kind != rowsv1.Kind_INT && kind != rowsv1.Kind_STALE && kind != rowsv1.Kind_NOTE {
		return s, lacks("values")
	}
	switch kind {
	case rowsv1.Kind_FLOAT:
	case rowsv1.Kind_STALE:
		s.Value = math.Float64frombits(value.StaleNaN)
	case rowsv1.Kind_INT:
		if len(c.Ints) == 0 {
			return s, lacks("ints")
		}
		s = sample.OfInt(s.Time, c.Ints[i])
	case rowsv1.Kind_HISTOGRAM, rowsv1.Kind_FLOAT_HISTOGRAM:
		if len(c.Histograms) == 0 {
			return s, lacks("histograms")
		}
		s, err = decodeHistogram(s.Time, s.Value, c.Histograms[i], kind)
	case rowsv1.Kind_EXEMPLAR:
		if s.Kind = sample.Bytes; len(c.Exemplars) > 0 {
			s.Blob, err = labelset.Append(nil, rows.LabelList(c.Exemplars[i].GetLabels()))
		}
	case rowsv1.Kind_NOTE:
		if len(c.Texts) == 0 {
			return s, lacks("texts")
		}
		if s.Kind, s.Value, s.Blob = sample.Bytes, 0, []byte(c.Texts[i]); len(s.Blob) > maxNoteBytes {
			err = fmt.Errorf("a note of %d bytes, over the limit of %d", len(s.Blob), maxNoteBytes)
		} else if s.Time >= sample.Timeless { // it could never be deleted
			err = fmt.Errorf("a note at %d, in the year 9000 or later: give its time in milliseconds", s.Time)
		}
	default:
		err = fmt.Errorf("kind %d is unknown", kind)
	}
	if len(c.Starts) > 0 {
		s.Start = c.Starts[i]
	}
	return s, err
}
