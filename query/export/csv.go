package export

import (
	"bytes"
	"encoding/csv"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/query/export/cell"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb/parcel"
)

type csvEncoder struct {
	*Writer
	columns map[string]int // by label name
	cells   []string
	layout  lineLayout

	row     bytes.Buffer
	quoting *csv.Writer
}

// CSVHeading returns the heading of a table with a column for each label, then time and value.
func CSVHeading(labelNames []string) (heading []string) {
	for _, name := range labelNames {
		heading = append(heading, cell.Encode(name))
	}
	for _, own := range []string{"time", "value"} {
		for slices.Contains(labelNames, own) {
			own += "_"
		}
		heading = append(heading, own)
	}
	return heading
}

func newCSVEncoder(w *Writer, h Header) *csvEncoder {
	others := slices.DeleteFunc(slices.Clone(h.LabelNames), func(name string) bool { return name == model.MetricNameLabel })
	names := append([]string{model.MetricNameLabel}, others...)
	e := &csvEncoder{Writer: w, columns: map[string]int{}, cells: make([]string, len(names)+1)}
	for i, name := range names {
		e.columns[name] = i
	}
	e.quoting = csv.NewWriter(&e.row)
	e.layout = lineLayout{separator: ',', suffix: []byte("\n"), appendTime: appendDate, appendFloat: promjson.AppendFloat}
	w.text = append(append(w.text, e.join(CSVHeading(names))...), '\n')
	return e
}

func (e *csvEncoder) add(entry *parcel.Entry) error {
	clear(e.cells)
	for name, value := range entry.Set.All() {
		column, ok := e.columns[string(name)]
		if !ok {
			return nil // the series was written after the export began
		}
		e.cells[column] = cell.Encode(string(value))
	}
	if !holdsOnlyNumbers(&entry.Column) {
		if err := e.keep(entry, nil); err != nil {
			return err
		}
	}
	e.layout.prefix = e.join(e.cells) // the last cell is empty, to be followed by the time
	return e.addLines(&e.layout, &entry.Column)
}

// join returns a row without its line end, which is valid until the next call.
func (e *csvEncoder) join(cells []string) []byte {
	e.row.Reset()
	_ = e.quoting.Write(cells) // a Buffer takes anything
	e.quoting.Flush()
	return e.row.Bytes()[:e.row.Len()-1]
}

func (*csvEncoder) end() {}

// appendDate falls back on milliseconds for a time that RFC 3339 cannot spell.
func appendDate(dst []byte, t int64) []byte {
	date := time.UnixMilli(t).UTC()
	if year := date.Year(); year < 0 || year > 9999 {
		return promjson.AppendInt(dst, t)
	}
	dst, ms := date.AppendFormat(dst, time.RFC3339), date.Nanosecond()/1e6 // the one layout that is fast
	return append(dst[:len(dst)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}
