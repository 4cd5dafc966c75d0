package textfile

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/ingest/decimal"
	"github.com/halitedb/halite/query/export/cell"
	"github.com/halitedb/halite/tsdb/labelset"
)

// A table reads the rows of a CSV file.
type table struct {
	*file
	*heading
	calendar *calendar
	numbers  numberStyle
	own      [][]labelset.Label // of each column of values

	key     []byte
	missing int64
}

func (f *file) readCSV(ctx context.Context, head []byte) error {
	if len(bytes.TrimSpace(head)) == 0 {
		return nil
	}
	t, err := newTable(f, head)
	if err != nil {
		return err
	}
	// An unclosed quote would else take the rest of the file into memory.
	limited := &io.LimitedReader{R: f.in}
	rows := newCSVReader(bufio.NewReaderSize(limited, 64<<10), t.separator)
	rows.ReuseRecord = true
	for {
		limited.N = int64(f.MaxLineBytes)
		row, err := rows.Read()
		switch bad, isBad := errors.AsType[*csv.ParseError](err); {
		case limited.N <= 0:
			return f.cannotRead(fmt.Errorf("a quote is not closed, or %w", f.errTooLong()))
		case isBad:
			if f.line = int64(bad.Line); bad.StartLine > t.heading.line {
				f.report(int64(bad.StartLine), describe(bad))
			}
		case errors.Is(err, io.EOF):
			if t.missing > 0 {
				f.note("cells without a value, which make no sample: %d", t.missing)
			}
			return nil
		case err != nil:
			return f.cannotRead(err)
		default:
			if err := t.take(rows, row); err != nil {
				return err
			}
		}
		if err := f.endRecord(ctx); err != nil {
			return err
		}
	}
}

func describe(bad *csv.ParseError) error {
	if bad.Line > bad.StartLine {
		return fmt.Errorf("a quote is not closed, which spoils all lines up to %d", bad.Line)
	}
	return bad.Err
}

func newTable(f *file, head []byte) (*table, error) {
	h, err := findHeading(head, f.TimeColumn)
	if err != nil {
		return nil, err
	}
	if err := h.assign(f.Dialect); err != nil {
		return nil, fmt.Errorf("line %d: %w", h.line, err)
	}
	zone, err := time.LoadLocation(f.TimeZone)
	if err != nil {
		return nil, err
	}
	f.clock = newClock(cmp.Or(f.TimeUnit, h.timeUnit()), f.Now)
	t := &table{
		file: f, heading: h,
		calendar: newCalendar(zone, cmp.Or(f.DateOrder, orderOf(h.cells(h.time)))),
		numbers:  numberStyle{cmp.Or(f.Decimal, markOf(h.cells(h.values...))), h.separator != ';'},
	}
	for _, column := range h.values {
		t.own = append(t.own, h.ownLabels(column, f.Metric))
	}
	f.note("values from %s; labels from %s", h.list(h.values), h.list(h.labels))
	return t, nil
}

// take adds a row, and reports it if it is bad. It fails on what is ambiguous, as all other rows would too.
func (t *table) take(rows *csv.Reader, row []string) error {
	line, _ := rows.FieldPos(0)
	if line <= t.heading.line {
		t.file.line = int64(line)
		return nil
	}
	err := t.add(row)
	if errors.Is(err, errDateOrder) || errors.Is(err, errDecimalMark) || errors.Is(err, errColumnRoles) {
		return fmt.Errorf("line %d: %w", line, err)
	}
	if t.file.line = int64(line); err != nil && !t.isDecoration(row) {
		t.report(int64(line), err)
	}
	return nil
}

// isDecoration reports that a row is empty, a comment, or the heading again.
func (t *table) isDecoration(row []string) bool {
	isName := func(text, name string) bool { return cell.Decode(strings.TrimPrefix(text, byteOrderMark)) == name }
	return strings.TrimSpace(strings.Join(row, "")) == "" || strings.HasPrefix(row[0], "#") && len(row) < t.width() || slices.EqualFunc(row, t.names, isName)
}

func (t *table) add(row []string) (failure error) {
	if width := t.width(); len(row) < width || len(row) > len(t.names) && strings.TrimSpace(strings.Join(row[len(t.names):], "")) != "" {
		return fmt.Errorf("it has %d cells, but the heading has %d", len(row), width)
	}
	at, err := t.timeOf(row)
	if err = cmp.Or(err, t.checkIsDistinct(row)); err != nil {
		return err
	}
	t.key = t.key[:0]
	if t.metric != none {
		t.key = appendCell(t.key, row[t.metric])
	}
	for _, column := range t.labels {
		t.key = appendCell(t.key, row[column])
	}
	for i, column := range t.values {
		text := strings.TrimSpace(row[column])
		if isMissing(text) {
			t.missing++
			continue
		}
		s, err := t.numbers.read(text)
		var series bulk.Series
		if err == nil {
			series, err = t.series(row, i)
		}
		if s.Time = at; err == nil {
			t.loader.Add(series, s)
		} else if failure == nil {
			failure = fmt.Errorf("column %.40q: %w", t.names[column], err)
		}
	}
	return failure
}

func appendCell(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

func (t *table) timeOf(row []string) (int64, error) {
	text := strings.TrimSpace(row[t.time])
	if t.timeOfDay != none {
		text += " " + strings.TrimSpace(row[t.timeOfDay])
	}
	if _, isNumber := decimal.Float([]byte(text)); isNumber {
		if e := strings.IndexAny(text, "eE"); e >= 0 && e <= len("1.70000000") {
			return 0, fmt.Errorf("the time %.40s has lost digits, as a spreadsheet shows long numbers: save it in full", text)
		}
		return t.clock.read([]byte(text))
	}
	at, err := t.calendar.read(text)
	return at, cmp.Or(err, t.clock.check(at))
}

// series returns that of a row's value, given the row's key.
func (t *table) series(row []string, value int) (bulk.Series, error) {
	key := binary.AppendUvarint(t.key, uint64(value))
	t.key = key[:len(t.key)]
	if series, ok := t.loader.Find(key); ok {
		return series, nil
	}
	labels := slices.Clone(t.own[value])
	if t.metric != none {
		labels = append(labels, labelset.Label{Name: nameLabel, Value: []byte(cell.Decode(row[t.metric]))})
	}
	for _, column := range t.labels {
		labels = append(labels, labelset.Label{Name: []byte(t.names[column]), Value: []byte(cell.Decode(row[column]))})
	}
	return t.loader.Define(key, labels)
}
