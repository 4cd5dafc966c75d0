package textfile

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The formats, by the names that users give them.
const (
	formatPrometheus  = "prometheus"
	formatOpenMetrics = "openmetrics"
	formatJSONLines   = "jsonl"
	formatCSV         = "csv"
	formatOpenTSDB    = "opentsdb"
)

// A Dialect is what a user says about a file. What is left empty is read from the file.
type Dialect struct {
	Format   string
	TimeUnit string // of times that are numbers

	// For CSV.
	Metric       string
	TimeColumn   string
	ValueColumns []string
	LabelColumns []string
	TimeZone     string
	DateOrder    string
	Decimal      string
}

// Check returns an error for a field that has an unknown value.
func (d Dialect) Check() error {
	for _, field := range []struct {
		name, value string
		choices     []string
	}{
		{"format", d.Format, []string{formatPrometheus, formatOpenMetrics, formatJSONLines, formatCSV, formatOpenTSDB}},
		{"time unit", d.TimeUnit, []string{"s", "ms", "us", "ns"}},
		{"date order", d.DateOrder, []string{dayFirst, monthFirst}},
		{"decimal mark", d.Decimal, []string{decimalPoint, decimalComma}},
	} {
		if field.value != "" && !slices.Contains(field.choices, field.value) {
			return fmt.Errorf("the %s %.40q is not one of %s", field.name, field.value, strings.Join(field.choices, ", "))
		}
	}
	if _, err := time.LoadLocation(d.TimeZone); err != nil {
		return fmt.Errorf("the time zone %.40q is unknown: write one like Europe/Berlin", d.TimeZone)
	}
	return nil
}
