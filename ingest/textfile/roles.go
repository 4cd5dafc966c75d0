package textfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/halitedb/halite/query/export/cell"
)

// This file tells labels from values where only a table's content can, and finds
// the tables in which a wrong choice would lose samples without a word.

var (
	idHeading      = regexp.MustCompile(`(?i:(^|[ _.-])id)$|\p{Ll}I[dD]$`)
	numberWithUnit = regexp.MustCompile(`^[-+−]?\d[\d.,]*(\s*[%°]\S*|\s+\pL[\pL/]{0,5})$`)

	errColumnRoles = errors.New("name all labels with --label-columns or, if the later row is to win, the values with --value-columns")
)

func (h *heading) holdsMeasurements(column int) bool {
	return !idHeading.MatchString(h.names[column]) && h.mostly(column, looksNumeric)
}

// mostly goes by the majority, so that one bad cell does not make labels of a metric. It is true of an empty column.
func (h *heading) mostly(column int, is func(text string) bool) bool {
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

// noteFirstRows starts the search for a label that is a number, which shows in rows that nothing else tells apart.
func (h *heading) noteFirstRows() error {
	if len(h.values) == 1 {
		return nil
	}
	h.firstRows = map[string][]string{}
	for _, row := range h.examples {
		if err := h.checkIsDistinct(row); err != nil {
			return err
		}
		h.firstRows[string(h.rowKey)] = row
	}
	return nil
}

// checkIsDistinct compares a row with the first rows. A table that lists one source after another comes back to their times.
func (h *heading) checkIsDistinct(row []string) error {
	if h.firstRows == nil {
		return nil
	}
	h.rowKey = appendCell(h.rowKey[:0], cell.Decode(row[h.time]))
	if h.timeOfDay != none {
		h.rowKey = appendCell(h.rowKey, cell.Decode(row[h.timeOfDay]))
	}
	for _, column := range h.labels {
		h.rowKey = appendCell(h.rowKey, cell.Decode(row[column]))
	}
	other := h.firstRows[string(h.rowKey)]
	differs := func(column int) bool {
		text := cell.Decode(row[column])
		return text != other[column] && looksNumeric(text) && looksNumeric(other[column])
	}
	if other != nil && row[h.time] != "" && slices.ContainsFunc(h.values, differs) {
		return fmt.Errorf("several rows for %.40q differ only in numbers, so one of %s may be a label: %w", row[h.time], h.list(h.values), errColumnRoles)
	}
	return nil
}
