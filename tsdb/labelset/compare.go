package labelset

import (
	"bytes"
	"cmp"

	"github.com/halitedb/halite/tsdb/field"
)

// Compare orders sets as labels.Compare does: by each name and value in turn.
func (s Set) Compare(o Set) int {
	same := 0
	for same+8 <= min(len(s), len(o)) && [8]byte(s[same:]) == [8]byte(o[same:]) {
		same += 8
	}
	// Sets that are being sorted mostly begin alike, and those texts need only be skipped.
	at := 0
	for at < same && s[at] < 0x80 && at+1+int(s[at]) <= same {
		at += 1 + int(s[at])
	}
	for s, o = s[at:], o[at:]; len(s) > 0 && len(o) > 0; {
		var a, b []byte
		a, s = field.CutSized(s)
		b, o = field.CutSized(o)
		if order := bytes.Compare(a, b); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(s), len(o))
}
