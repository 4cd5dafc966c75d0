package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
)

// This file finds the parts of a JSON text without decoding them, so that each can go to the parser that suits it.

var errJSONCutShort = errors.New("the JSON ends too soon: the line is cut short")

// valueLength returns the length of the value that text starts with, or 0 if that has no end.
func valueLength(text []byte) int {
	if len(text) > 1 && text[0] == '[' {
		// A list of numbers, which is most of any file, ends at the first bracket.
		if n := bytes.IndexByte(text, ']'); n > 0 && bytes.IndexByte(text[:n], '"') < 0 && bytes.IndexByte(text[1:n], '[') < 0 {
			return n + 1
		}
	}
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			n := quotedLength(text[i:])
			if n == 0 {
				return 0
			}
			if i += n - 1; depth == 0 {
				return i + 1
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return i + 1 + depth
			}
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return i
			}
		}
	}
	return 0
}

// A jsonScanner walks the members of an object or the elements of an array. It remembers its first error.
type jsonScanner struct {
	rest []byte
	err  error
}

func (s *jsonScanner) fail(expected string) {
	switch {
	case s.err != nil:
	case len(s.rest) == 0:
		s.err = errJSONCutShort
	default:
		s.err = fmt.Errorf("invalid JSON: expected %s at %.40q", expected, s.rest)
	}
}

// skip passes over c and the space around it, if it comes next.
func (s *jsonScanner) skip(c byte) bool {
	if s.rest = skipBlanks(s.rest); len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = skipBlanks(s.rest[1:])
	return true
}

func (s *jsonScanner) expect(c byte) {
	if !s.skip(c) {
		s.fail(string(c))
	}
}

func (s *jsonScanner) value() (text []byte) {
	n := valueLength(s.rest)
	if n == 0 && len(s.rest) > 0 && bytes.IndexByte([]byte(",]}"), s.rest[0]) < 0 {
		s.rest = nil
	}
	if n == 0 {
		s.fail("a value")
	}
	text, s.rest = s.rest[:n], s.rest[n:]
	return text
}

// more moves to the next item of a list that ends with closer. It allows a comma after the last.
func (s *jsonScanner) more(first bool, closer byte) bool {
	separated := first || s.skip(',')
	if s.err != nil || s.skip(closer) {
		return false
	}
	if !separated {
		s.fail("a comma or " + string(closer))
	}
	return separated
}

// members yields the keys and the values of an object.
func (s *jsonScanner) members() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		s.expect('{')
		for first := true; s.more(first, '}'); first = false {
			if !bytes.HasPrefix(s.rest, []byte(`"`)) {
				s.fail("a key in quotes")
			}
			key := s.text(s.value())
			s.expect(':')
			if value := s.value(); s.err != nil || !yield(key, value) {
				return
			}
		}
	}
}

// elements yields those of an array.
func (s *jsonScanner) elements() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s.expect('[')
		for first := true; s.more(first, ']'); first = false {
			if value := s.value(); s.err != nil || !yield(value) {
				return
			}
		}
	}
}

// text returns a string without its quotes, a number or a boolean as it is written, and nothing for null.
func (s *jsonScanner) text(value []byte) []byte {
	switch {
	case s.err != nil, string(value) == "null":
		return nil
	case value[0] == '{' || value[0] == '[' || value[0] != '"' && !json.Valid(value):
		s.err = fmt.Errorf("invalid JSON: expected a string at %.40q", value)
		return nil
	case value[0] != '"':
		return value
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		s.err = fmt.Errorf("invalid JSON: %w", err)
	}
	return []byte(text)
}
