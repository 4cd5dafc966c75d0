package opentsdb

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/bits"
)

// maxDepth bounds the nesting of the fields that a point may carry besides its own.
const maxDepth = 32

// A scanner checks JSON and finds where its values end, without decoding them.
// Like OpenTSDB's, it takes bare NaN and infinities. It keeps its first error,
// and from then on is at the end of the text.
type scanner struct {
	text []byte
	at   int
	err  error
}

func (s *scanner) fail(want string) {
	if s.err == nil {
		s.err = fmt.Errorf("at byte %d: want %s, not %.20q", s.at, want, s.text[s.at:])
	}
	s.at = len(s.text)
}

// peek moves past white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || !isBlank(c) {
			return c
		}
	}
	return 0
}

// enter moves into an object or array, and reports whether it has a first member.
func (s *scanner) enter(closer byte) bool {
	if s.at++; s.peek() == closer {
		s.at++
		return false
	}
	return true
}

// more reports whether another member follows.
func (s *scanner) more(closer byte) bool {
	c := s.peek()
	if c != ',' && c != closer {
		s.fail("a comma or " + string(closer))
		return false
	}
	s.at++
	return c == ','
}

// key returns a member's name, in its quotes.
func (s *scanner) key() []byte {
	if s.peek() != '"' {
		s.fail("a name in quotes")
		return nil
	}
	from := s.at
	s.skipString()
	name := s.text[from:s.at]
	if s.peek() != ':' {
		s.fail("a colon")
		return nil
	}
	s.at++
	return name
}

// value returns the text of the next value.
func (s *scanner) value(depth int) []byte {
	c := s.peek()
	from := s.at
	switch {
	case c == '"':
		s.skipString()
	case c != '{' && c != '[':
		s.skipLiteral()
	case depth == maxDepth:
		s.fail("less nesting")
	case c == '{':
		for more := s.skipPlainPairs(); more; more = s.more('}') {
			s.key()
			s.value(depth + 1)
		}
	default:
		for more := s.enter(']'); more; more = s.more(']') {
			s.value(depth + 1)
		}
	}
	return s.text[from:s.at]
}

// skipPlainPairs is enter for an object. It also moves past the members that are
// spelled "key":"value" without escapes or white space, as tags nearly always are.
func (s *scanner) skipPlainPairs() (more bool) {
	if !s.enter('}') {
		return false
	}
	for text, at := s.text, s.at; at < len(text) && text[at] == '"'; s.at = at {
		if at = plainEnd(text, at+1); at+3 > len(text) || string(text[at:at+3]) != `":"` {
			break
		}
		if at = plainEnd(text, at+3) + 2; at > len(text) || text[at-2] != '"' {
			break
		}
		if text[at-1] == '}' {
			s.at = at
			return false
		}
		if text[at-1] != ',' {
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

func (s *scanner) skipString() {
	from, escaped := s.at, false
	at := plainEnd(s.text, from+1)
	for at+1 < len(s.text) && s.text[at] == '\\' {
		at, escaped = plainEnd(s.text, at+2), true
	}
	if at == len(s.text) || s.text[at] != '"' || escaped && !json.Valid(s.text[from:at+1]) {
		s.fail("a valid string")
		return
	}
	s.at = at + 1
}

var literals = [...]string{"null", "true", "false", "NaN", "+INF", "-INF", "Infinity", "+Infinity", "-Infinity"}

func (s *scanner) skipLiteral() {
	rest := s.text[s.at:]
	if n := numberLength(rest); n > 0 {
		s.at += n
		return
	}
	for _, literal := range literals {
		if bytes.HasPrefix(rest, []byte(literal)) {
			s.at += len(literal)
			return
		}
	}
	s.fail("a value")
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

// scalar returns the text that a checked value stands for: a string's content, or
// a number's spelling. It is empty for null, an object or an array.
func scalar(value []byte) []byte {
	switch {
	case len(value) == 0, value[0] == 'n', value[0] == '{', value[0] == '[':
		return nil
	case value[0] != '"':
		return value
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	var text string
	_ = json.Unmarshal(value, &text) // the scanner has checked it
	return []byte(text)
}
