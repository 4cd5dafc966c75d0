package rows

import (
	"iter"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Row is the cells of one series and family in one day. Rows may share memory, so none may be changed.
type Row struct {
	Position
	Region             uint64
	Labels             labelset.Set
	Size               int // the number of cells, even if they are left out
	Cells, Overwritten sample.Column
	// Constant says that the cells are plain floats with the same bits, which
	// Cells.Values holds once. Callers meet it only in a compact scan.
	Constant bool
}

// timesOf returns the times from one day to another, given in either order.
func timesOf(a, b rowkey.Day) sample.Range {
	return sample.Range{Min: min(a, b).Start(), Max: max(a, b).End()}
}

// byDay cuts a sorted column into days.
func byDay(c sample.Column) iter.Seq2[rowkey.Day, sample.Column] {
	return func(yield func(rowkey.Day, sample.Column) bool) {
		for c.Len() > 0 {
			day := rowkey.DayOf(c.Times[0])
			_, end := timesOf(day, day).Search(c.Times)
			if !yield(day, c.Slice(0, end)) {
				return
			}
			c = c.Slice(end, c.Len())
		}
	}
}
