package cli

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
)

// A grid is rows of cells. The first row is usually a heading.
type grid [][]string

func (g *grid) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = fmt.Sprint(cell)
	}
	*g = append(*g, row)
}

// writeTables prints grids in aligned columns, with a blank line between them.
func writeTables(w io.Writer, grids ...grid) error {
	// The buffer keeps the first error until it is flushed.
	buffered := bufio.NewWriter(w)
	for i, g := range grids {
		if i > 0 {
			fmt.Fprintln(buffered)
		}
		columns := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
		for _, row := range g {
			separator := ""
			for _, cell := range row {
				fmt.Fprint(columns, separator, escape(cell, isUnprintable, goEscape))
				separator = "\t"
			}
			fmt.Fprintln(columns)
		}
		if err := columns.Flush(); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func writeCSV(w io.Writer, g grid) error { return csv.NewWriter(w).WriteAll(g) }

// writeJSON prints JSON text, indented, with the same meaning and nothing that a terminal would obey.
func writeJSON(w io.Writer, text []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, bytes.TrimSpace(text), "", "  "); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, escape(indented.String(), isUnprintableInText, jsonEscape))
	return err
}

// printable spells out the characters of a message that a terminal would obey.
func printable(text string) string { return escape(text, isUnprintableInText, goEscape) }

func isUnprintable(r rune) bool       { return !unicode.IsGraphic(r) }
func isUnprintableInText(r rune) bool { return r != '\n' && isUnprintable(r) }

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func jsonEscape(r rune) (escaped string) {
	for _, unit := range utf16.AppendRune(nil, r) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}

func escape(text string, needsIt func(rune) bool, spell func(rune) string) string {
	if !strings.ContainsFunc(text, needsIt) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if needsIt(r) {
			b.WriteString(spell(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
