package labelset

import (
	"bytes"
	"cmp"
)

// Compare orders sets as labels.Compare does: by each name and value in turn.
func (s Set) Compare(o Set) int {
	for len(s) > 0 && len(o) > 0 {
		var a, b []byte
		a, s = cut(s)
		b, o = cut(o)
		if order := bytes.Compare(a, b); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(s), len(o))
}
