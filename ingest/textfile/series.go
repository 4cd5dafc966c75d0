package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/tsdb/labelset"
)

var (
	nameLabel = []byte(model.MetricNameLabel)

	errUnclosedQuote  = errors.New("a quote is not closed")
	errUnclosedLabels = errors.New("the labels lack their closing brace")
	errTooManyLabels  = fmt.Errorf("it has more labels than the limit of %d", labelset.MaxLabels)
)

// seriesLength returns how much of a line is a series such as m or m{a="b"}.
func seriesLength(line []byte) (int, error) {
	name := bytes.IndexAny(line, " \t{")
	if name < 0 {
		return len(line), nil
	}
	rest := skipBlanks(line[name:])
	if len(rest) == 0 || rest[0] != '{' {
		return name, nil
	}
	for i := len(line) - len(rest); i < len(line); i++ {
		switch line[i] {
		case '}':
			return i + 1, nil
		case '"':
			n := quotedLength(line[i:])
			if n == 0 {
				return 0, errUnclosedQuote
			}
			i += n - 1
		}
	}
	return 0, errUnclosedLabels
}

// quotedLength returns the length of the string that text starts with, quotes included, or 0 if it has no end.
func quotedLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return 0
}

// appendLabels appends the labels of a series in Prometheus' syntax. They may point into text.
func appendLabels(dst []labelset.Label, text []byte) ([]labelset.Label, error) {
	name, rest := cutBareName(text)
	if len(name) > 0 {
		dst = append(dst, labelset.Label{Name: nameLabel, Value: name})
	}
	if rest = skipBlanks(rest); len(rest) == 0 {
		return dst, nil
	}
	if rest[0] != '{' {
		return dst, fmt.Errorf("%.40q is not a metric name", text)
	}
	for rest = skipBlanks(rest[1:]); string(rest) != "}"; {
		if len(dst) > labelset.MaxLabels {
			return dst, errTooManyLabels
		}
		label, after, err := cutLabel(rest)
		if err != nil {
			return dst, err
		}
		dst, rest = append(dst, label), skipBlanks(after)
		if after, ok := bytes.CutPrefix(rest, []byte(",")); ok {
			rest = skipBlanks(after)
		} else if string(rest) != "}" {
			return dst, fmt.Errorf("expected a comma or a closing brace at %.40q", rest)
		}
	}
	return dst, nil
}

// cutLabel reads name="value", or a metric name in quotes.
func cutLabel(text []byte) (l labelset.Label, rest []byte, _ error) {
	name, rest, isQuoted := cutQuoted(text)
	if !isQuoted {
		name, rest = cutBareName(text)
	}
	rest, hasValue := bytes.CutPrefix(skipBlanks(rest), []byte("="))
	if isQuoted && !hasValue {
		return labelset.Label{Name: nameLabel, Value: name}, rest, nil
	}
	value, rest, ok := cutQuoted(skipBlanks(rest))
	if !ok || !hasValue {
		return l, nil, fmt.Errorf(`expected a label such as name="value" at %.40q`, text)
	}
	return labelset.Label{Name: name, Value: value}, rest, nil
}

// cutBareName allows the dots and dashes that VictoriaMetrics writes without quotes.
func cutBareName(text []byte) (name, rest []byte) {
	n := 0
	for n < len(text) && inBareName[text[n]] {
		n++
	}
	if rest = text[n:]; len(rest) > 0 && rest[0] >= utf8.RuneSelf {
		rest = bytes.TrimLeftFunc(rest, isInBareName)
	}
	return text[:len(text)-len(rest)], rest
}

func isInBareName(r rune) bool {
	return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) || strings.ContainsRune("_:.-/", r)
}

var inBareName = func() (table [256]bool) {
	for c := range rune(utf8.RuneSelf) {
		table[c] = isInBareName(c)
	}
	return table
}()

func cutQuoted(text []byte) (value, rest []byte, ok bool) {
	if len(text) == 0 || text[0] != '"' {
		return nil, text, false
	}
	n := quotedLength(text)
	if n == 0 {
		return nil, text, false
	}
	return unescape(text[1 : n-1]), text[n:], true
}

// unescape leaves a backslash that starts no escape as it is, as Prometheus does.
func unescape(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+1 < len(text) {
			switch text[i+1] {
			case 'n':
				c, i = '\n', i+1
			case '\\', '"':
				c, i = text[i+1], i+1
			}
		}
		plain = append(plain, c)
	}
	return plain
}

func skipBlanks(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// cutWord returns the first word of text, and what follows the blanks after it.
func cutWord(text []byte) (word, rest []byte) {
	n := 0
	for n < len(text) && text[n] > ' ' {
		n++
	}
	return text[:n], skipBlanks(text[n:])
}
