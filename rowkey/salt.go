package rowkey

import (
	"fmt"
	"math"

	"github.com/zeebo/xxh3"
)

// A Salt is a series' place in the 16-bit hash space that regions divide.
type Salt uint16

// A SaltHasher computes the salt of a label set. The zero value is ready for use.
type SaltHasher struct {
	sum uint64
}

// Add hashes one label. The order of labels does not matter.
//
// Five labels are left out, so that all of a classic histogram lives in one
// region, and so do series that collide once PromQL drops the metric name.
func (h *SaltHasher) Add(name, value []byte) {
	switch string(name) {
	case "__name__", "__type__", "__unit__", "le", "quantile":
	default:
		h.sum += xxh3.HashSeed(value, xxh3.Hash(name))
	}
}

// Salt returns the salt of the labels added so far.
func (h *SaltHasher) Salt() Salt { return Salt(h.sum >> 48) }

// A Span is an aligned range of salts, from First to Last inclusive.
type Span struct {
	First Salt `json:"first"`
	Last  Salt `json:"last"`
}

// AllSalts returns the whole hash space.
func AllSalts() Span { return Span{0, math.MaxUint16} }

// Span returns the span that holds s alone.
func (s Salt) Span() Span { return Span{s, s} }

// Divide cuts the hash space into n equal spans; n is a power of two up to 65536.
func Divide(n int) []Span {
	width := (math.MaxUint16 + 1) / n
	spans := make([]Span, n)
	for i := range spans {
		spans[i] = Span{Salt(i * width), Salt((i+1)*width - 1)}
	}
	return spans
}

// Contains reports whether salt lies in s.
func (s Span) Contains(salt Salt) bool { return s.First <= salt && salt <= s.Last }

// Covers reports whether all of o lies in s.
func (s Span) Covers(o Span) bool { return s.First <= o.First && o.Last <= s.Last }

// Width returns the number of salts in s.
func (s Span) Width() int { return int(s.Last-s.First) + 1 }

// Halves splits a span whose width is at least 2.
func (s Span) Halves() [2]Span {
	middle := s.First + (s.Last-s.First)/2
	return [2]Span{{s.First, middle}, {middle + 1, s.Last}}
}

func (s Span) String() string { return fmt.Sprintf("%04x-%04x", uint16(s.First), uint16(s.Last)) }
