// Package jsonscan finds the parts of a JSON text without decoding or copying
// them, so that each can go to the parser that suits it.
package jsonscan

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
)

// MaxDepth bounds the nesting within one Value.
const MaxDepth = 32

// ErrCutShort reports a text that ends inside a value.
var ErrCutShort = errors.New("the JSON ends too soon: it is cut short")

// A SyntaxError locates any other fault.
type SyntaxError struct {
	Offset          int
	expected, found string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON: expected %s at %.40q", e.expected, e.found)
}

// A Scanner walks a text and checks it. Beyond JSON it takes bare NaN and
// infinities. It keeps its first error, and from then on is at the end of the
// text. What it returns may point into that.
type Scanner struct {
	Text []byte
	At   int
	Err  error
	// Lenient suits files that people edit. A comma may follow the last member, a
	// string may hold control characters, and whoever reads a bare word, or a list
	// of those, must check it.
	Lenient bool
}

// Fail notes that something else was expected here.
func (s *Scanner) Fail(expected string) {
	const longestQuote = 160
	switch rest := s.Text[s.At:]; {
	case s.Err != nil:
	case len(rest) == 0:
		s.Err = ErrCutShort
	default:
		s.Err = &SyntaxError{s.At, expected, string(rest[:min(len(rest), longestQuote)])}
	}
	s.At = len(s.Text)
}

// Peek moves past white space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.At < len(s.Text); s.At++ {
		if c := s.Text[s.At]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// Ended reports that only white space is left.
func (s *Scanner) Ended() bool { return s.Peek() == 0 && s.At == len(s.Text) }

// A Container is a kind of value that has members, by its opening bracket.
type Container byte

// The containers. To walk one:
//
//	for more := s.Enter(Object); more; more = s.More(Object) {
//		key, value := s.Key(), s.Value()
//	}
const (
	Object Container = '{'
	Array  Container = '['
)

func (c Container) closer() byte { return byte(c) + '}' - '{' }

// Enter moves into a container, and reports whether it has a first member.
func (s *Scanner) Enter(c Container) bool {
	if s.Peek() != byte(c) {
		s.Fail(map[Container]string{Object: "an object", Array: "an array"}[c])
		return false
	}
	s.At++
	return !s.leave(c)
}

// More reports whether another member follows.
func (s *Scanner) More(c Container) bool {
	switch s.Peek() {
	case ',':
		s.At++
		return !s.Lenient || !s.leave(c)
	case c.closer():
		s.At++
	default:
		s.Fail("a comma or " + string(c.closer()))
	}
	return false
}

func (s *Scanner) leave(c Container) bool {
	ends := s.Peek() == c.closer()
	if ends {
		s.At++
	}
	return ends
}

// Key returns the name of an object's next member.
func (s *Scanner) Key() []byte {
	if s.Peek() != '"' {
		s.Fail("a key in quotes")
		return nil
	}
	name := s.quoted()
	if s.Peek() != ':' {
		s.Fail("a colon")
		return nil
	}
	s.At++
	return name
}

// Scalar returns the next value as text: a string's content, nothing for null,
// and any other bare word as it is spelled.
func (s *Scanner) Scalar() []byte {
	if s.Peek() == '"' {
		return s.quoted()
	}
	from := s.At
	if s.skipLiteral("a string, a number or a boolean"); s.Err != nil || s.Text[from] == 'n' {
		return nil
	}
	return s.Text[from:s.At]
}

// Value returns the next value as it is spelled.
func (s *Scanner) Value() []byte { return s.value(0) }

func (s *Scanner) value(depth int) []byte {
	c := s.Peek()
	from := s.At
	switch {
	case c == '"':
		s.quoted()
	case c != '{' && c != '[' && s.Lenient:
		s.skipWord()
	case c != '{' && c != '[':
		s.skipLiteral("a value")
	case depth == MaxDepth:
		s.Fail("less nesting")
	case c == '{':
		for more := s.skipPlainPairs(); more; more = s.More(Object) {
			s.Key()
			s.value(depth + 1)
		}
	case s.Lenient && s.skipWords():
	default:
		for more := s.Enter(Array); more; more = s.More(Array) {
			s.value(depth + 1)
		}
	}
	return s.Text[from:s.At]
}

// skipWords moves past an array if it holds only bare words, which is most of any file of samples.
func (s *Scanner) skipWords() bool {
	inside, _, closed := bytes.Cut(s.Text[s.At+1:], []byte("]"))
	if !closed || bytes.IndexByte(inside, '"') >= 0 || bytes.IndexByte(inside, '[') >= 0 {
		return false
	}
	s.At += len(inside) + len("[]")
	return true
}

// skipPlainPairs is Enter for an object. It also moves past the members that are
// spelled "key":"value" without escapes or white space, as labels nearly always are.
func (s *Scanner) skipPlainPairs() (more bool) {
	if !s.Enter(Object) {
		return false
	}
	for text, at := s.Text, s.At; at < len(text) && text[at] == '"'; s.At = at {
		if at = plainEnd(text, at+1); at+3 > len(text) || string(text[at:at+3]) != `":"` {
			break
		}
		if at = plainEnd(text, at+3) + 2; at >= len(text) || text[at-2] != '"' {
			break
		}
		if text[at-1] == '}' {
			s.At = at
			return false
		}
		if text[at-1] != ',' || text[at] != '"' {
			break
		}
	}
	return true
}

// plainEnd returns the position of the next quote, backslash or control character.
func plainEnd(text []byte, at int) int {
	const ones = 0x0101010101010101
	for ; at+8 <= len(text); at += 8 {
		w := binary.LittleEndian.Uint64(text[at:])
		if found := ((w ^ '"'*ones - ones) | (w ^ '\\'*ones - ones) | (w - ' '*ones)) &^ w & (0x80 * ones); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] != '"' && text[at] != '\\' && text[at] >= ' ' {
		at++
	}
	return at
}

// quoted returns the content of the string that comes next.
func (s *Scanner) quoted() []byte {
	text, from := s.Text, s.At+1
	end := plainEnd(text, from)
	if end < len(text) && text[end] == '"' {
		s.At = end + 1
		return text[from:end]
	}
	escaped := false
	for ; end < len(text) && text[end] != '"'; end = plainEnd(text, end+1) {
		if text[end] == '\\' {
			end, escaped = end+1, true
		} else if !s.Lenient {
			s.Fail("a valid string")
			return nil
		}
	}
	if end >= len(text) {
		s.At = len(text)
		s.Fail("a quote")
		return nil
	}
	content, ok := text[from:end], true
	if escaped {
		content, ok = unquote(text[s.At : end+1])
	}
	if !ok {
		s.Fail("a valid string")
		return nil
	}
	s.At = end + 1
	return content
}

func unquote(quoted []byte) (content []byte, ok bool) {
	var text string
	err := json.Unmarshal(quoted, &text)
	return []byte(text), err == nil
}

// Text returns what Scalar would for a result of Value, and nothing for a container.
func Text(value []byte) []byte {
	switch {
	case len(value) == 0, value[0] == 'n', value[0] == '{', value[0] == '[':
		return nil
	case value[0] != '"':
		return value
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	content, _ := unquote(value) // the Scanner has checked it
	return content
}

func (s *Scanner) skipWord() {
	n := bytes.IndexAny(s.Text[s.At:], ",]} \t\r\n")
	if n < 0 {
		s.At = len(s.Text)
	}
	if n <= 0 {
		s.Fail("a value")
		return
	}
	s.At += n
}

var literals = [...]string{"null", "true", "false", "NaN", "+INF", "-INF", "Infinity", "+Infinity", "-Infinity"}

func (s *Scanner) skipLiteral(expected string) {
	rest := s.Text[s.At:]
	if n := numberLength(rest); n > 0 {
		s.At += n
		return
	}
	for _, literal := range literals {
		if bytes.HasPrefix(rest, []byte(literal)) {
			s.At += len(literal)
			return
		}
	}
	s.Fail(expected)
}

// numberLength returns the length of the JSON number that text starts with, or 0.
func numberLength(text []byte) int {
	at := 0
	skip := func(a, b byte) bool {
		found := at < len(text) && (text[at] == a || text[at] == b)
		if found {
			at++
		}
		return found
	}
	digits := func() bool {
		from := at
		for at < len(text) && text[at]-'0' <= 9 {
			at++
		}
		return at > from
	}
	skip('-', '-')
	if !skip('0', '0') && !digits() || skip('.', '.') && !digits() {
		return 0
	}
	if skip('e', 'E') {
		if skip('+', '-'); !digits() {
			return 0
		}
	}
	return at
}
