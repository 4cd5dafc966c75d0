package client

import (
	"math"
	"slices"
	"time"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/rowkey"
)

// A Row is the cells of one series and family in one UTC day.
type Row struct {
	Key    rowkey.Key // the series' salt, its metric's hash and the day; series may share one
	Region uint64     // that held the row when it was read
	Labels Labels
	Family Family
	Size   int // the number of cells, even if only keys were asked for
	Cells  Cells
	// Overwritten holds earlier versions of the cells, in the same order by time
	// and then by when they were written.
	Overwritten Cells
}

// Day returns the start of the row's day.
func (r Row) Day() time.Time { return time.UnixMilli(r.Key.Day.Start()).UTC() }

// An expander decodes the replies of one call, which may be compact.
type expander struct {
	times     [][]int64            // by number
	constants map[uint64][]float64 // of the current reply, by their bits
}

func (e *expander) rowsOf(wire []*rowsv1.Row) (_ []Row, err error) {
	clear(e.constants)
	rows := make([]Row, len(wire))
	for i, w := range wire {
		r := &rows[i]
		*r = Row{Region: w.Region, Labels: w.Labels, Family: w.Family, Size: int(w.Size)}
		if len(w.LabelPairs) > 0 {
			r.Labels = rowsv1.LabelsOf(w.LabelPairs)
		}
		if w.TimesNumber > 0 && w.Cells != nil {
			e.expand(w.Cells, int(w.TimesNumber)-1)
		}
		if r.Key, err = rowkey.ParseKey(w.Key); err != nil {
			return nil, err
		}
		if r.Cells, err = cellsOf(w.Cells); err != nil {
			return nil, err
		}
		if r.Overwritten, err = cellsOf(w.Overwritten); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// expand leaves a column of times that it does not know for cellsOf to refuse.
func (e *expander) expand(c *rowsv1.Cells, place int) {
	switch {
	case len(c.Times) > 0 && place <= len(e.times):
		e.times = append(slices.Delete(e.times, place, len(e.times)), c.Times)
	case len(c.Times) == 0 && place < len(e.times):
		c.Times = e.times[place]
	}
	if n := len(c.Times); n > 1 && len(c.Values) == 1 {
		bits := math.Float64bits(c.Values[0])
		if len(e.constants[bits]) < n {
			if e.constants == nil {
				e.constants = map[uint64][]float64{}
			}
			e.constants[bits] = slices.Repeat(c.Values, n)
		}
		c.Values = e.constants[bits][:n:n]
	}
}
