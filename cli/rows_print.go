package cli

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/halitedb/halite/client"
	"github.com/halitedb/halite/query/promapi/promjson"
)

// rowFormatFlags say how rows are shown.
type rowFormatFlags struct {
	Versions count  `placeholder:"N" help:"Show up to this many versions of each cell. Version 1 is the current one."`
	Keys     bool   `short:"k" help:"Also show each row's key, its parts, and its region."`
	Format   string `short:"o" enum:"table,json,csv" default:"table" placeholder:"FORMAT" help:"One of table, csv and json, which is an object on each line (default: ${default})."`
}

// A rowPrinter prints a line for each cell, as rows arrive. What a line says of its row is formatted once.
type rowPrinter struct {
	rowFormatFlags
	keysOnly, oldestFirst, showFamily bool

	began  bool
	widths []int // of a table's row columns, which only grow
}

type field struct {
	name  string
	value any
}

func (p *rowPrinter) fieldsOf(r client.Row) (fields []field) {
	if p.Keys || p.keysOnly {
		fields = []field{
			{"key", r.Key.String()},
			{"salt", fmt.Sprintf("%04x", r.Key.Salt)},
			{"metric_hash", fmt.Sprintf("%08x", r.Key.Metric)},
			{"day", r.Day().Format(time.DateOnly)},
			{"region", r.Region},
		}
	}
	if p.showFamily {
		fields = append(fields, field{"family", strings.ToLower(r.Family.String())})
	}
	if p.keysOnly {
		fields = append(fields, field{"cells", r.Size})
	}
	return append(fields, field{"series", r.Labels})
}

func (p *rowPrinter) print(w io.Writer, rows []client.Row) error {
	if len(rows) == 0 {
		return nil
	}
	var texts [][]string
	if p.Format != "json" {
		texts = p.rowTexts(rows)
	}
	out := bufio.NewWriterSize(w, 64<<10) // it keeps the first error
	if !p.began && p.Format != "json" {
		p.began = true
		fmt.Fprintln(out, p.start(texts[len(rows)])+p.cellHeadings())
	}
	var line []byte
	for i, r := range rows {
		var start string
		if p.Format == "json" {
			start = jsonStart(p.fieldsOf(r))
		} else {
			start = p.start(texts[i])
		}
		if p.keysOnly {
			fmt.Fprint(out, start, cellLayouts[p.Format].end)
		}
		for version, cell := range p.versionsOf(r) {
			line = p.appendCell(append(line[:0], start...), version, cell)
			_, _ = out.Write(line)
		}
	}
	return out.Flush()
}

// rowTexts returns the columns of each row, and last their headings.
func (p *rowPrinter) rowTexts(rows []client.Row) [][]string {
	texts := make([][]string, len(rows)+1)
	for i, r := range rows {
		for _, f := range p.fieldsOf(r) {
			texts[i] = append(texts[i], p.text(fmt.Sprint(f.value)))
		}
	}
	for _, f := range p.fieldsOf(rows[0]) {
		texts[len(rows)] = append(texts[len(rows)], p.heading(f.name))
	}
	p.widths = slices.Grow(p.widths, len(texts[0]))[:len(texts[0])]
	for _, row := range texts {
		for i, text := range row {
			p.widths[i] = max(p.widths[i], utf8.RuneCountInString(text))
		}
	}
	return texts
}

func (p *rowPrinter) heading(name string) string {
	if p.Format == "table" {
		return strings.ToUpper(name)
	}
	return name
}

// text makes a user's text one column.
func (p *rowPrinter) text(text string) string {
	if p.Format == "table" {
		return escape(text, isUnprintable, goEscape)
	}
	var quoted bytes.Buffer
	_ = csv.NewWriter(&quoted).WriteAll(grid{{spreadsheetText(text)}}) // to memory
	return strings.TrimSuffix(quoted.String(), "\n")
}

// start returns the part of a line that is about its row.
func (p *rowPrinter) start(texts []string) string {
	if p.Format == "csv" {
		return strings.Join(texts, ",")
	}
	padded := make([]string, len(texts))
	for i, text := range texts {
		padded[i] = text + strings.Repeat(" ", p.widths[i]-utf8.RuneCountInString(text))
	}
	if p.keysOnly {
		padded[len(texts)-1] = texts[len(texts)-1]
	}
	return strings.Join(padded, "  ")
}

func jsonStart(fields []field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = `"` + f.name + `":` + jsonText(f.value)
	}
	return "{" + strings.Join(parts, ",")
}

func jsonText(v any) string {
	text, _ := json.Marshal(v) // of strings and integers
	return escape(string(text), isUnprintable, jsonEscape)
}

const cellTimeLayout = "2006-01-02T15:04:05.000Z"

func (p *rowPrinter) cellHeadings() string {
	switch {
	case p.keysOnly:
		return ""
	case p.Format == "csv" && p.Versions > 1:
		return ",time,version,value"
	case p.Format == "csv":
		return ",time,value"
	case p.Versions > 1:
		return fmt.Sprintf("  %-*s  VERSION  VALUE", len(cellTimeLayout), "TIME")
	}
	return fmt.Sprintf("  %-*s  VALUE", len(cellTimeLayout), "TIME")
}

// A cellLayout is what goes around a cell's time, version and value.
type cellLayout struct{ time, timeEnd, version, value, end string }

var cellLayouts = map[string]*cellLayout{
	"table": {"  ", "", "  %-7d", "  ", "\n"},
	"csv":   {",", "", ",%d", ",", "\n"},
	"json":  {`,"time":"`, `"`, `,"version":%d`, `,"value":`, "}\n"},
}

func (p *rowPrinter) appendCell(dst []byte, version int, c client.Cell) []byte {
	layout := cellLayouts[p.Format]
	dst = append(appendCellTime(append(dst, layout.time...), c.Time), layout.timeEnd...)
	if p.Versions > 1 {
		dst = fmt.Appendf(dst, layout.version, version)
	}
	dst = append(dst, layout.value...)
	switch {
	case p.Format == "json":
		dst = append(dst, jsonText(cellValue(c))...)
	case c.Kind == client.KindFloat:
		dst = promjson.AppendFloat(dst, c.Value)
	case c.Kind == client.KindInt:
		dst = strconv.AppendInt(dst, c.Int, 10)
	default:
		dst = append(dst, p.text(cellValue(c))...)
	}
	return append(dst, layout.end...)
}

// appendCellTime follows cellTimeLayout, by way of the one layout that package time writes quickly.
func appendCellTime(dst []byte, t time.Time) []byte {
	dst = t.AppendFormat(dst, time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return append(dst[:len(dst)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z')
}

func cellValue(c client.Cell) string {
	number := string(promjson.AppendFloat(nil, c.Value))
	switch c.Kind {
	case client.KindInt:
		return strconv.FormatInt(c.Int, 10)
	case client.KindStale:
		return "stale"
	case client.KindNote:
		return c.Text
	case client.KindExemplar:
		return number + " " + c.Exemplar.String()
	case client.KindHistogram:
		return fmt.Sprintf("{count:%d, sum:%s}", c.Histogram.GetCount(), number)
	case client.KindFloatHistogram:
		return fmt.Sprintf("{count:%g, sum:%s}", c.Histogram.GetFloatCount(), number)
	}
	return number
}

// versionsOf yields each cell as version 1, and after it those that it replaced, latest first.
func (p *rowPrinter) versionsOf(r client.Row) iter.Seq2[int, client.Cell] {
	return func(yield func(int, client.Cell) bool) {
		next := 0
		for i, t := range r.Cells.Times {
			if !yield(1, r.Cells.At(i)) {
				return
			}
			first := next
			for next < r.Overwritten.Len() && r.Overwritten.Times[next] == t {
				next++
			}
			for n := range next - first {
				j := first + n
				if p.oldestFirst {
					j = next - 1 - n
				}
				if !yield(n+2, r.Overwritten.At(j)) {
					return
				}
			}
		}
	}
}
