package textfile

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/halitedb/halite/ingest/decimal"
	"github.com/halitedb/halite/tsdb/sample"
)

// The decimal marks.
const (
	decimalPoint = "point"
	decimalComma = "comma"
)

var (
	// The numbers that each mark allows, with or without thousands set apart.
	withPoint = regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([,' \x{a0}\x{202f}]\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?$`)
	withComma = regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([.' \x{a0}\x{202f}]\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?$`)

	fromPoint = strings.NewReplacer(",", "", "'", "", " ", "", "\u00a0", "", "\u202f", "")
	fromComma = strings.NewReplacer(",", ".", ".", "", "'", "", " ", "", "\u00a0", "", "\u202f", "")

	errDecimalMark = errors.New("say --decimal point or comma")
)

// A numberStyle reads the values of one CSV file.
type numberStyle struct {
	mark string // empty if unknown
	// pointIsUsual says that 1.234 is a fraction unless the file shows otherwise. Between semicolons it may not be.
	pointIsUsual bool
}

// markOf returns the decimal mark that some numbers prove, if any.
func markOf(numbers []string) (mark string) {
	var points, commas int
	for _, text := range numbers {
		switch point, comma := withPoint.MatchString(text), withComma.MatchString(text); {
		case point && !comma:
			points++
		case comma && !point:
			commas++
		}
	}
	switch {
	case points > commas:
		return decimalPoint
	case commas > points:
		return decimalComma
	}
	return ""
}

// isMissing reports that a cell holds no sample.
func isMissing(text string) bool {
	return len(text) <= len("null") && slices.ContainsFunc([]string{"", "-", "NA", "N/A", "#N/A", "null", "None"},
		func(word string) bool { return strings.EqualFold(word, text) })
}

// looksNumeric reports that a cell is a number by either mark.
func looksNumeric(text string) bool {
	_, pointErr := numberStyle{mark: decimalPoint}.read(text)
	_, commaErr := numberStyle{mark: decimalComma}.read(text)
	return pointErr == nil || commaErr == nil
}

// read returns a sample without its time. A whole number that a float could round is kept as an integer.
func (n numberStyle) read(text string) (s sample.Sample, err error) {
	var ok bool
	plain := text
	s.Value, ok = decimal.Float([]byte(text))
	if trusted := n.mark == decimalPoint || n.mark == "" && n.pointIsUsual; !ok || !trusted && strings.Contains(text, ".") {
		if plain, err = n.respell(text); err != nil {
			return s, err
		}
		if s.Value, err = parseValue([]byte(plain)); err != nil {
			return s, err
		}
	}
	if math.Abs(s.Value) >= 1<<53 {
		if whole, ok := decimal.Int([]byte(plain)); ok {
			return sample.OfInt(0, whole), nil
		}
	}
	return s, nil
}

// respell returns a number as programs write it, and any other text as it is.
func (n numberStyle) respell(text string) (string, error) {
	text = strings.Replace(text, "−", "-", 1)
	point, comma := withPoint.MatchString(text), withComma.MatchString(text)
	switch {
	case !point && !comma:
		return text, nil
	case point && n.mark == decimalPoint, !comma && n.mark == "":
		return fromPoint.Replace(text), nil
	case comma && n.mark == decimalComma, !point && n.mark == "", n.mark == "" && !strings.ContainsAny(text, ".,"):
		return fromComma.Replace(text), nil
	case n.mark == "":
		return "", fmt.Errorf("cannot tell whether %.40q has thousands or decimals: %w", text, errDecimalMark)
	}
	return "", fmt.Errorf("the value %.40q does not have a decimal %s, as the file's other values do", text, n.mark)
}
