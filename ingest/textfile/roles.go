package textfile

import (
	"fmt"
	"regexp"
	"slices"
)

// This file tells labels from values where only a table's content can, and finds
// the tables in which a wrong choice would lose samples without a word.

var (
	idHeading      = regexp.MustCompile(`(?i:(^|[ _.-])id)$|\p{Ll}I[dD]$`)
	numberWithUnit = regexp.MustCompile(`^[-+−]?\d[\d.,]*(\s*[%°]\S*|\s+\pL[\pL/]{0,5})$`)
)

func (h *heading) holdsMeasurements(column int) bool {
	return !idHeading.MatchString(h.names[column]) && h.mostly(column, looksNumeric)
}

// mostly goes by the majority, so that one bad cell does not make labels of a metric. It is true of an empty column.
func (h *heading) mostly(column int, is func(cell string) bool) bool {
	cells := h.cells(column)
	cells = cells[:min(len(cells), 200)]
	return 2*len(slices.DeleteFunc(slices.Clone(cells), is)) <= len(cells)
}

// checkNames finds two columns that would be one series, or one label.
func (h *heading) checkNames() error {
	for _, columns := range [][]int{h.values, h.labels} {
		seen := map[string]bool{}
		for _, column := range columns {
			if seen[h.names[column]] {
				return fmt.Errorf("several columns are named %.40q: give each a name of its own", h.names[column])
			}
			seen[h.names[column]] = true
		}
	}
	return nil
}

// checkLabelsHaveNoUnits finds readings such as 45%, each of which would else start a series.
func (h *heading) checkLabelsHaveNoUnits() error {
	for _, column := range h.labels {
		if cells := h.cells(column); len(cells) > 0 && h.mostly(column, numberWithUnit.MatchString) {
			return fmt.Errorf("the column %.40q has numbers with a unit, such as %.40q: save them without it, or if they are labels, name all labels with --label-columns",
				h.names[column], cells[0])
		}
	}
	return nil
}

// checkRowsAreDistinct finds a label that is a number, by the rows that nothing else tells apart.
func (h *heading) checkRowsAreDistinct() error {
	if len(h.values) == 1 {
		return nil
	}
	keyColumns := slices.DeleteFunc(append([]int{h.time, h.timeOfDay}, h.labels...), func(column int) bool { return column == none })
	before := map[string][]string{}
	for _, row := range h.examples {
		var key []byte
		for _, column := range keyColumns {
			key = appendCell(key, row[column])
		}
		other := before[string(key)]
		differs := func(column int) bool {
			return row[column] != other[column] && looksNumeric(row[column]) && looksNumeric(other[column])
		}
		if other != nil && row[h.time] != "" && slices.ContainsFunc(h.values, differs) {
			return fmt.Errorf("several rows for %.40q differ only in numbers: if one of %s is a label, name all labels with --label-columns; "+
				"if the later row is to win, name the values with --value-columns", row[h.time], h.list(h.values))
		}
		before[string(key)] = row
	}
	return nil
}
