package client

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/rowkey"
)

// MetricLabel is the label that holds a series' metric.
const MetricLabel = "__name__"

// Labels name a series. A label with an empty value is the same as none.
type Labels map[string]string

// Salt returns the hash that places the series in a region.
func (l Labels) Salt() rowkey.Salt {
	var h rowkey.SaltHasher
	for name, value := range l {
		if value != "" {
			h.Add([]byte(name), []byte(value))
		}
	}
	return h.Salt()
}

// String returns the labels as PromQL writes them, such as up{job="api"}.
func (l Labels) String() string {
	var metric string
	var inside []string
	for _, name := range slices.Sorted(maps.Keys(l)) {
		switch value := l[name]; {
		case name == MetricLabel && isPlainName(strings.ReplaceAll(value, ":", "_")):
			metric = value
		case name == MetricLabel:
			inside = slices.Insert(inside, 0, strconv.Quote(value))
		case isPlainName(name):
			inside = append(inside, name+"="+strconv.Quote(value))
		default:
			inside = append(inside, strconv.Quote(name)+"="+strconv.Quote(value))
		}
	}
	if metric != "" && len(inside) == 0 {
		return metric
	}
	return metric + "{" + strings.Join(inside, ", ") + "}"
}

func isPlainName(name string) bool {
	isOther := func(r rune) bool { return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z') }
	return name != "" && name[0] > '9' && !strings.ContainsFunc(name, isOther)
}

// A Family is a class of cells that is stored apart from the others.
type Family = rowsv1.Family

// The families.
const (
	Samples   = rowsv1.Family_SAMPLES
	Exemplars = rowsv1.Family_EXEMPLARS
	Notes     = rowsv1.Family_NOTES
)

// A Kind says which fields of a Cell hold its value, and so its family.
type Kind = rowsv1.Kind

// The kinds of cell.
const (
	KindFloat          = rowsv1.Kind_FLOAT           // Value
	KindInt            = rowsv1.Kind_INT             // Int; when read, Value is the nearest float
	KindHistogram      = rowsv1.Kind_HISTOGRAM       // Histogram, with its sum in Value
	KindFloatHistogram = rowsv1.Kind_FLOAT_HISTOGRAM // likewise, with float counts
	KindStale          = rowsv1.Kind_STALE           // none: it marks the end of a series
	KindExemplar       = rowsv1.Kind_EXEMPLAR        // Value and Exemplar
	KindNote           = rowsv1.Kind_NOTE            // Text
)

// A Cell is the value of a series at one time. It is refused if it has a field that its Kind does not use.
type Cell struct {
	Time      time.Time // kept to the millisecond
	Kind      Kind
	Value     float64
	Int       int64
	Start     time.Time // when a counter or histogram began to accumulate, if known
	Histogram *rowsv1.Histogram
	Exemplar  Labels
	Text      string
}

// Float returns a cell that holds every bit of v.
func Float(t time.Time, v float64) Cell { return Cell{Time: t, Value: v} }

// Int returns a cell that holds v exactly.
func Int(t time.Time, v int64) Cell { return Cell{Time: t, Kind: KindInt, Int: v, Value: float64(v)} }

// Note returns a cell of the family Notes.
func Note(t time.Time, text string) Cell { return Cell{Time: t, Kind: KindNote, Text: text} }

// cloneCells returns a copy that shares no memory with cells.
func cloneCells(cells []Cell) []Cell {
	cells = slices.Clone(cells)
	for i := range cells {
		c := &cells[i]
		if c.Exemplar = maps.Clone(c.Exemplar); c.Histogram != nil {
			c.Histogram = proto.CloneOf(c.Histogram)
		}
	}
	return cells
}

// Cells are a row's cells, as columns. Rows may share them, so do not change them.
type Cells struct {
	Times  []int64   // milliseconds since 1970
	Values []float64 // of each cell, as Cell.Value

	others *rowsv1.Cells
}

func cellsOf(wire *rowsv1.Cells) (Cells, error) {
	if wire == nil {
		return Cells{}, nil
	}
	if err := wire.CheckLengths(); err != nil {
		return Cells{}, fmt.Errorf("halite: malformed reply: %w", err)
	}
	return Cells{wire.Times, wire.Values, wire}, nil
}

// Len returns the number of cells.
func (c Cells) Len() int { return len(c.Times) }

// At returns cell i, with its times in UTC.
func (c Cells) At(i int) Cell {
	o := c.others
	cell := Cell{Time: time.UnixMilli(c.Times[i]).UTC(), Value: at(c.Values, i), Kind: at(o.GetKinds(), i)}
	if start := at(o.GetStarts(), i); start != 0 {
		cell.Start = time.UnixMilli(start).UTC()
	}
	switch cell.Kind {
	case KindInt:
		cell.Int = at(o.Ints, i)
	case KindHistogram, KindFloatHistogram:
		cell.Histogram = at(o.Histograms, i)
	case KindExemplar:
		cell.Exemplar = at(o.Exemplars, i).GetLabels()
	case KindNote:
		cell.Text = at(o.Texts, i)
	}
	return cell
}

// All yields each cell.
func (c Cells) All() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		for i := 0; i < c.Len() && yield(c.At(i)); {
			i++
		}
	}
}

func at[T any](column []T, i int) (v T) {
	if len(column) > 0 {
		return column[i]
	}
	return v
}

// encodeCells leaves out the columns that no cell uses. It sends even a field that
// is not of a cell's kind, so that the server refuses what would be lost.
func encodeCells(cells []Cell) *rowsv1.Cells {
	n := len(cells)
	wire := &rowsv1.Cells{Times: make([]int64, n), Values: make([]float64, n)}
	for i := range cells {
		c := &cells[i]
		wire.Times[i], wire.Values[i] = c.Time.UnixMilli(), c.Value
		if !c.Start.IsZero() {
			set(&wire.Starts, n, i, c.Start.UnixMilli())
		}
		hasInt, hasExemplar, hasText := c.Kind == KindInt || c.Int != 0, len(c.Exemplar) > 0, c.Kind == KindNote || c.Text != ""
		if c.Kind != KindFloat || hasInt || hasExemplar || hasText || c.Histogram != nil {
			set(&wire.Kinds, n, i, c.Kind)
		}
		if hasInt {
			set(&wire.Ints, n, i, c.Int)
		}
		if hasExemplar {
			set(&wire.Exemplars, n, i, &rowsv1.Exemplar{Labels: c.Exemplar})
		}
		if hasText {
			set(&wire.Texts, n, i, c.Text)
		}
		if c.Histogram != nil {
			set(&wire.Histograms, n, i, c.Histogram)
		}
	}
	return wire
}

func set[T any](column *[]T, n, i int, v T) {
	if *column == nil {
		*column = make([]T, n)
	}
	(*column)[i] = v
}
