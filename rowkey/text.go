package rowkey

import (
	"encoding/hex"
	"fmt"
	"math/bits"
)

// String returns the key's bytes in hexadecimal.
func (k Key) String() string { return hex.EncodeToString(k.Append(make([]byte, 0, 16))) }

// ParseKey reads what Key.String writes.
func ParseKey(text string) (Key, error) {
	raw, hexErr := hex.DecodeString(text)
	k, rest, err := Parse(raw)
	if hexErr != nil || err != nil || len(rest) > 0 || DayOf(k.Day.Start()) != k.Day {
		return Key{}, fmt.Errorf("%.40q is not a row key: a salt, a metric and a day in hexadecimal, as a scan shows them", text)
	}
	return k, nil
}

// ParseSpan reads what Span.String writes.
func ParseSpan(text string) (s Span, _ error) {
	_, err := fmt.Sscanf(text, "%4x-%4x", &s.First, &s.Last)
	if err != nil || len(text) != len("0000-ffff") || s.First > s.Last || bits.OnesCount(uint(s.Width())) != 1 || int(s.First)%s.Width() != 0 {
		return Span{}, fmt.Errorf("%.40q is not the salts of a region, such as 0000-ffff, 8000-ffff or 4000-7fff", text)
	}
	return s, nil
}
