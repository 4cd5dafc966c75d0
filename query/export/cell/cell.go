// Package cell spells label text for a CSV cell, so that no spreadsheet runs it
// as a formula, no terminal obeys it, and it can be read back exactly.
//
//	=SUM(A1)      '=SUM(A1)     an apostrophe, as people type in a spreadsheet
//	a<TAB>b       '"a\tb"       an apostrophe and a Go string, for all else that is awkward
package cell

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	number = regexp.MustCompile(`^[+-](Inf|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)$`)
	// Where the list separator is a semicolon, a spreadsheet starts a new cell at one.
	innerFormula = regexp.MustCompile(`;[\s"]*[=+@-]`)
)

// Encode returns the cell for a text.
func Encode(text string) string {
	switch {
	case text != strings.TrimSpace(text), strings.HasPrefix(text, "'"), strings.ContainsFunc(text, isUnprintable),
		strings.Contains(text, ";") && innerFormula.MatchString(text):
		return "'" + strings.ReplaceAll(strconv.Quote(text), ";", `\x3b`)
	case isFormula(text):
		return "'" + text
	}
	return text
}

// Decode returns the text of a cell, without any space around it.
func Decode(cell string) string {
	cell = strings.TrimSpace(cell)
	rest, ok := strings.CutPrefix(cell, "'")
	if !ok {
		return cell
	}
	if isFormula(rest) {
		return rest
	}
	if text, err := strconv.Unquote(rest); err == nil && rest[0] == '"' {
		return text
	}
	return cell
}

func isFormula(text string) bool {
	return text != "" && strings.IndexByte("=+-@", text[0]) >= 0 && !number.MatchString(text)
}

func isUnprintable(r rune) bool { return !unicode.IsGraphic(r) }
