// Package labelset defines the identity of a series: its labels in one
// canonical byte form.
//
//	Set:   label ...                    ascending by name; no empty value
//	label: | len (uvarint) | name | len (uvarint) | value |
package labelset

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/field"
)

// Limits on one series, far above what exporters send.
const (
	MaxLabels = 256
	MaxBytes  = 256 << 10 // names and values together
)

// A Label is a name and a value as a sender gave them.
type Label struct {
	Name, Value []byte
}

// A Set is a canonical label set. Two series are the same if their Sets are equal.
type Set []byte

// Append validates the labels, sorts them in place, and appends their Set to dst.
func Append(dst []byte, list []Label) (Set, error) {
	if len(list) > MaxLabels {
		return dst, fmt.Errorf("%d labels, over the limit of %d", len(list), MaxLabels)
	}
	byName := func(a, b Label) int { return bytes.Compare(a.Name, b.Name) }
	if !slices.IsSortedFunc(list, byName) {
		slices.SortFunc(list, byName)
	}
	set, size := dst, 0
	for i, l := range list {
		size += len(l.Name) + len(l.Value)
		var err error
		switch {
		case size > MaxBytes:
			err = fmt.Errorf("label %.64q takes the labels over the limit of %d bytes", l.Name, MaxBytes)
		case len(l.Name) == 0:
			err = errors.New("a label has an empty name")
		case i > 0 && bytes.Equal(l.Name, list[i-1].Name):
			err = fmt.Errorf("label %.64q is repeated", l.Name)
		case !utf8.Valid(l.Name) || !utf8.Valid(l.Value):
			err = fmt.Errorf("label %.64q is not valid UTF-8", l.Name)
		case len(l.Value) > 0:
			set = AppendLabel(set, l.Name, l.Value)
		}
		if err != nil {
			return dst, fault{err, min(size, MaxBytes)}
		}
	}
	return set, nil
}

// A fault is an error of Append, and how far that had come.
type fault struct {
	error
	checked int
}

// BytesChecked returns how much work went into an error of Append, or 0 for any other.
func BytesChecked(err error) int {
	f, _ := errors.AsType[fault](err)
	return f.checked
}

// AppendLabel adds one label to a Set. The caller keeps the Set canonical.
func AppendLabel[T ~string | ~[]byte](dst Set, name, value T) Set {
	dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// FromLabels returns the Set of labels that are known to be valid.
func FromLabels(ls labels.Labels) (s Set) {
	ls.Range(func(l labels.Label) {
		if l.Value != "" {
			s = AppendLabel(s, l.Name, l.Value)
		}
	})
	return s
}

// All yields each name and value, which point into s. It stops at malformed bytes.
func (s Set) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := []byte(s); len(rest) > 0; {
			var name, value []byte
			name, rest = field.CutSized(rest)
			value, rest = field.CutSized(rest)
			if len(value) == 0 || !yield(name, value) {
				return
			}
		}
	}
}

// Metric returns the value of __name__, which points into s, or nil.
func (s Set) Metric() []byte {
	for name, value := range s.All() {
		if string(name) == model.MetricNameLabel {
			return value
		}
	}
	return nil
}

// Labels returns s in Prometheus' form.
func (s Set) Labels() labels.Labels {
	var b labels.ScratchBuilder
	for name, value := range s.All() {
		b.Add(string(name), string(value))
	}
	return b.Labels()
}

// Salt returns the hash that places the series in a region.
func (s Set) Salt() rowkey.Salt {
	var h rowkey.SaltHasher
	for name, value := range s.All() {
		h.Add(name, value)
	}
	return h.Salt()
}

func (s Set) String() string { return s.Labels().String() }
