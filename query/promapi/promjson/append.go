package promjson

import (
	"slices"
	"strconv"

	"github.com/halitedb/halite/tsdb/labelset"
)

// AppendFloat appends the shortest decimal that parses back to v, without quotes.
func AppendFloat(dst []byte, v float64) []byte {
	dst, text := room(dst)
	return dst[:len(dst)+putFloat(text, v)]
}

// AppendInt appends n in decimal.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 || n >= 1e16 {
		return strconv.AppendInt(dst, n, 10)
	}
	dst, text := room(dst)
	return dst[:len(dst)+putWhole((*[31]byte)(text[:]), uint64(n))]
}

// AppendSeconds appends a time in milliseconds as a number of seconds.
func AppendSeconds(dst []byte, t int64) []byte {
	dst, text := room(dst)
	return dst[:len(dst)+putTime(text, t)]
}

// AppendLabelSet appends labels as an object.
func AppendLabelSet(dst []byte, set labelset.Set) []byte {
	dst = append(dst, '{')
	for name, value := range set.All() {
		dst = appendLabel(dst, name, value)
	}
	return closeList(dst, '}')
}

// room returns dst and the space for a number after it.
func room(dst []byte) ([]byte, *number) {
	dst = slices.Grow(dst, len(number{}))
	return dst, (*number)(dst[len(dst):cap(dst)])
}
