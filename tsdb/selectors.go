package tsdb

import (
	"bytes"
	"encoding/gob"

	"github.com/prometheus/prometheus/model/labels"
)

// Selectors are a union of selectors, in a form that can travel between servers.
type Selectors [][]*labels.Matcher

// MarshalBinary implements encoding.BinaryMarshaler.
func (s Selectors) MarshalBinary() ([]byte, error) {
	list := make([]Matchers, len(s))
	for i := range s {
		list[i] = s[i]
	}
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(list)
	return data.Bytes(), err
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (s *Selectors) UnmarshalBinary(data []byte) error {
	var list []Matchers
	err := gob.NewDecoder(bytes.NewReader(data)).Decode(&list)
	*s = nil
	for _, matchers := range list {
		*s = append(*s, matchers)
	}
	return err
}
