package promjson

import (
	"io"
	"slices"
	"unicode/utf8"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/spare"
)

// ChunkSize is about how much an Encoder gathers before it writes: enough to
// spread the cost of a system call, and little enough to stay in the CPU's cache.
const ChunkSize = 128 << 10

// bufferSize leaves room for the element that passes ChunkSize.
const bufferSize = ChunkSize + 16<<10

// An Encoder writes JSON in chunks. After a write has failed it discards what it
// is given, and Err says why.
type Encoder struct {
	w      io.Writer
	err    error
	buf    []byte
	stamps []stamp
}

var encoders spare.Pool[Encoder]

// NewEncoder returns an Encoder that writes each full chunk to w. The caller
// writes the Rest, and then calls Release.
func NewEncoder(w io.Writer) *Encoder {
	e := encoders.Get()
	e.w, e.buf = w, slices.Grow(e.buf, bufferSize)
	return e
}

// Rest returns what has not been written yet. It is valid until e is used again.
func (e *Encoder) Rest() []byte { return e.buf }

// Err returns the error of the write that failed, if any.
func (e *Encoder) Err() error { return e.err }

// Release ends the use of e.
func (e *Encoder) Release() {
	if cap(e.buf) <= 2*bufferSize {
		e.w, e.err, e.buf = nil, nil, e.buf[:0]
		encoders.Put(e)
	}
}

// spill writes the buffer if it is full.
func (e *Encoder) spill() {
	if len(e.buf) < ChunkSize {
		return
	}
	if e.err == nil {
		_, e.err = e.w.Write(e.buf)
	}
	e.buf = e.buf[:0]
}

// Raw adds text that is JSON already.
func (e *Encoder) Raw(text string) { e.buf = append(e.buf, text...) }

// Element begins element i of an array, and reports whether it is worth going on.
func (e *Encoder) Element(i int) bool {
	e.spill()
	if i > 0 {
		e.buf = append(e.buf, ',')
	}
	return e.err == nil
}

// String adds a string.
func (e *Encoder) String(s string) { e.buf = appendString(e.buf, s) }

// Strings adds an array of strings.
func (e *Encoder) Strings(list []string) {
	e.Raw("[")
	for i := 0; i < len(list) && e.Element(i); i++ {
		e.String(list[i])
	}
	e.Raw("]")
}

// Labels adds labels as an object.
func (e *Encoder) Labels(ls labels.Labels) {
	buf := append(e.buf, '{')
	ls.Range(func(l labels.Label) { buf = appendLabel(buf, l.Name, l.Value) })
	e.buf = closeList(buf, '}')
}

// LabelSet adds labels as an object.
func (e *Encoder) LabelSet(set labelset.Set) {
	buf := append(e.buf, '{')
	for name, value := range set.All() {
		buf = appendLabel(buf, name, value)
	}
	e.buf = closeList(buf, '}')
}

// Float adds a sample value, which is a string.
func (e *Encoder) Float(v float64) {
	var text number
	e.buf = append(append(append(e.buf, '"'), text[:putFloat(&text, v)]...), '"')
}

// Time adds a time in milliseconds as a number of seconds.
func (e *Encoder) Time(t int64) {
	var text number
	e.buf = append(e.buf, text[:putTime(&text, t)]...)
}

// closeList ends an array or object whose every member is followed by a comma.
func closeList(buf []byte, bracket byte) []byte {
	if last := len(buf) - 1; buf[last] == ',' {
		buf = buf[:last]
	}
	return append(buf, bracket)
}

func appendLabel[T string | []byte](dst []byte, name, value T) []byte {
	dst = append(appendString(dst, name), ':')
	return append(appendString(dst, value), ',')
}

// verbatim marks the bytes that need no second look inside a JSON string.
var verbatim = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

func appendString[T string | []byte](dst []byte, s T) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		if !verbatim[s[i]] {
			return append(appendEscaped(append(dst, s[:i]...), string(s[i:])), '"')
		}
	}
	return append(append(dst, s...), '"')
}

// appendEscaped turns invalid UTF-8, which a query's string literals can hold, into U+FFFD.
func appendEscaped(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst
}
