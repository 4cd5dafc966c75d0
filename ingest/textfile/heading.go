package textfile

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/query/export/cell"
	"github.com/halitedb/halite/tsdb/labelset"
)

var (
	timeHeading = regexp.MustCompile(`(?i)^_*(?:(?:date|unix)?[ _]?time(?:[ _]?stamp)?|date|ts|epoch)_*` +
		`(?:[ _:(\[]+(?:unix_)?(s|sec|seconds|ms|millis|milliseconds|us|ns|utc|rfc3339)[)\]]?)?$`)
	valueHeading  = regexp.MustCompile(`(?i)^_*value_*(\s*[(\[].*[)\]])?$`)
	metricHeading = regexp.MustCompile(`(?i)^(__name__|metric([ _]?name)?)$`)

	unitWords = map[string]string{"s": "s", "sec": "s", "seconds": "s", "ms": "ms", "millis": "ms", "milliseconds": "ms", "us": "us", "ns": "ns"}
)

// none is the place of a column that a table does not have.
const none = -1

// A heading says what each column of a table holds.
type heading struct {
	separator rune
	line      int // where it stands
	names     []string
	examples  [][]string // the first rows

	time, timeOfDay, metric int
	labels, values          []int

	firstRows map[string][]string // the examples by time and labels, if the roles are in doubt
	rowKey    []byte
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord = separator, -1
	reader.TrimLeadingSpace = separator != '\t' // it would swallow an empty cell
	return reader
}

// findHeading returns the row that names a time column and is as wide as any, by any usual separator. Rows above it are a title.
func findHeading(head []byte, timeColumn string) (*heading, error) {
	const titleRows = 50
	if len(head) == headBytes {
		head = head[:bytes.LastIndexByte(head, '\n')+1]
	}
	var best *heading
	var bestRows *csv.Reader
	for _, separator := range ",;\t|" {
		for row, reader := 0, newCSVReader(bytes.NewReader(head), separator); row < titleRows; row++ {
			names, err := readDecoded(reader)
			if errors.Is(err, io.EOF) {
				break
			}
			if h := (&heading{separator: separator, names: names}); err == nil && h.isPlausible(timeColumn) {
				if h.line, _ = reader.FieldPos(0); best == nil || len(names) > len(best.names) {
					best, bestRows = h, reader
				}
				break
			}
		}
	}
	if best == nil {
		return nil, errors.New("no row names the columns: add one such as metric,time,value, or name the column of times with --time-column")
	}
	for {
		row, err := readDecoded(bestRows)
		if errors.Is(err, io.EOF) {
			return best, nil
		}
		if err == nil && len(row) >= best.width() {
			best.examples = append(best.examples, row)
		}
	}
}

func readDecoded(reader *csv.Reader) ([]string, error) {
	row, err := reader.Read()
	for i := range row {
		row[i] = cell.Decode(row[i])
	}
	return row, err
}

// isPlausible tells a heading from a row of a title such as "Date,2026-03-01".
func (h *heading) isPlausible(timeColumn string) bool {
	named := len(h.matching(func(name string) bool { return name != "" }))
	isDate := func(name string) bool {
		return len(name) >= len("1/1/2026") && strings.Trim(name, "0123456789-/.: TZ+") == ""
	}
	return named >= 2 && !slices.ContainsFunc(h.names, isDate) && len(h.timeColumns(timeColumn)) > 0
}

func (h *heading) timeColumns(chosen string) []int {
	if chosen != "" {
		return h.matching(func(name string) bool { return strings.EqualFold(name, chosen) })
	}
	return h.matching(timeHeading.MatchString)
}

func (h *heading) matching(matches func(name string) bool) (columns []int) {
	for i, name := range h.names {
		if matches(name) {
			columns = append(columns, i)
		}
	}
	return columns
}

// width leaves out the unnamed columns at the end.
func (h *heading) width() int {
	n := len(h.names)
	for h.names[n-1] == "" {
		n--
	}
	return n
}

// cells returns the examples of some columns.
func (h *heading) cells(columns ...int) (cells []string) {
	const most = 20_000
	for _, row := range h.examples {
		for _, column := range columns {
			if !isMissing(row[column]) && len(cells) < most {
				cells = append(cells, row[column])
			}
		}
	}
	return cells
}

// timeUnit returns the unit that the name of the time column gives, if any.
func (h *heading) timeUnit() string {
	if m := timeHeading.FindStringSubmatch(h.names[h.time]); m != nil {
		return unitWords[strings.ToLower(m[1])]
	}
	return ""
}

// assign gives each column its role.
func (h *heading) assign(d Dialect) (err error) {
	h.timeOfDay, h.metric = none, slices.Index(h.names, model.MetricNameLabel)
	times, values := h.timeColumns(d.TimeColumn), h.matching(valueHeading.MatchString)
	// Halite's own tables end in these two, and may have labels with like names.
	if last := h.width() - 1; d.TimeColumn == "" && strings.TrimRight(h.names[last-1], "_") == "time" && strings.TrimRight(h.names[last], "_") == "value" &&
		h.metric != none {
		times, values = []int{last - 1}, []int{last}
	}
	if h.metric == none && d.Metric == "" {
		h.metric = slices.IndexFunc(h.names, metricHeading.MatchString)
	}
	if err := h.assignTime(times); err != nil {
		return err
	}
	if h.labels, err = h.named(d.LabelColumns); err != nil {
		return err
	}
	if h.values, err = h.named(d.ValueColumns); err != nil {
		return err
	}
	byContent := len(d.ValueColumns)+len(d.LabelColumns)+len(values) == 0
	if len(d.ValueColumns) == 0 {
		if h.values = values; len(values) == 0 {
			h.values = slices.DeleteFunc(h.spare(), func(column int) bool { return byContent && !h.holdsMeasurements(column) })
		}
	}
	if len(d.LabelColumns) == 0 {
		h.labels = h.spare()
	}
	switch {
	case len(h.values) == 0:
		return errors.New("no column holds numbers: name those that do with --value-columns")
	case h.metric != none && len(h.values) > 1:
		return fmt.Errorf("the column %q names the metric, so one of %s must be its value: choose with --value-columns", h.names[h.metric], h.list(h.values))
	case h.metric == none && d.Metric == "" && valueHeading.MatchString(h.names[h.values[0]]):
		return errors.New("no column names the metric: add one named metric, or say --metric NAME")
	case byContent:
		return cmp.Or(h.checkNames(), h.checkLabelsHaveNoUnits(), h.noteFirstRows())
	}
	return h.checkNames()
}

func (h *heading) assignTime(columns []int) error {
	isDate := func(column int) bool { return strings.EqualFold(h.names[column], "date") }
	switch {
	case len(columns) == 1:
		h.time = columns[0]
	case len(columns) == 2 && isDate(columns[0]) && !isDate(columns[1]) && h.holdsTimesOfDay(columns[1]):
		h.time, h.timeOfDay = columns[0], columns[1]
	default:
		return fmt.Errorf("the time could be in any of %s: choose with --time-column", h.list(columns))
	}
	return nil
}

func (h *heading) holdsTimesOfDay(column int) bool {
	cells := h.cells(column)
	return len(cells) == 0 || strings.Contains(cells[0][:min(3, len(cells[0]))], ":")
}

// spare returns the named columns that have no role yet.
func (h *heading) spare() []int {
	taken := slices.Concat([]int{h.time, h.timeOfDay, h.metric}, h.labels, h.values)
	named := h.matching(func(name string) bool { return name != "" })
	return slices.DeleteFunc(named, func(column int) bool { return slices.Contains(taken, column) })
}

func (h *heading) named(names []string) (columns []int, _ error) {
	for _, name := range names {
		column := slices.IndexFunc(h.names, func(n string) bool { return strings.EqualFold(n, strings.TrimSpace(name)) })
		if column == none {
			return nil, fmt.Errorf("no column is named %.40q", name)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func (h *heading) list(columns []int) string {
	const most = 10
	var names []string
	for _, column := range columns[:min(len(columns), most)] {
		names = append(names, fmt.Sprintf("%.40q", h.names[column]))
	}
	if len(columns) > most {
		names = append(names, fmt.Sprintf("and %d more", len(columns)-most))
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// ownLabels returns what a column of values adds to the labels of a row.
func (h *heading) ownLabels(column int, metric string) []labelset.Label {
	name := h.names[column]
	switch labels, err := appendLabels(nil, []byte(name)); {
	case h.metric != none:
		return nil
	case err == nil && strings.HasSuffix(name, "}"): // a series, as Grafana names its columns
		if metric != "" {
			labels = slices.DeleteFunc(labels, func(l labelset.Label) bool { return bytes.Equal(l.Name, nameLabel) })
			labels = append(labels, labelset.Label{Name: nameLabel, Value: []byte(metric)})
		}
		return labels
	case metric != "" && len(h.values) == 1:
		name = metric
	case metric != "":
		name = metric + "_" + name
	}
	return []labelset.Label{{Name: nameLabel, Value: []byte(name)}}
}
