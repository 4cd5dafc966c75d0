package sample

import (
	"bytes"
	"math"

	"github.com/prometheus/prometheus/model/value"
)

// Kind says which fields of a Sample hold its value. The numbers are stored.
type Kind uint8

// The kinds of sample. One series may change between them at any time.
const (
	Float          Kind = iota // Value
	Int                        // Int; Value is the nearest float
	Histogram                  // Blob, with integer counts; Value is its sum
	FloatHistogram             // Blob, with float counts; Value is its sum
	Bytes                      // Value and an opaque Blob, such as an exemplar's labels
)

// HasBlob reports whether samples of this kind carry a Blob.
func (k Kind) HasBlob() bool { return k >= Histogram }

// IsHistogram reports whether k is either kind of native histogram.
func (k Kind) IsHistogram() bool { return k == Histogram || k == FloatHistogram }

// A Sample is one value of a series. Fields that its Kind does not use are zero.
type Sample struct {
	Time  int64 // milliseconds since the Unix epoch
	Start int64 // when the series began to accumulate; 0 if unknown
	Value float64
	Int   int64
	Blob  []byte // never modified, so copies of a Sample may share it
	Kind  Kind
}

// OfInt returns a sample that holds v exactly.
func OfInt(t, v int64) Sample {
	return Sample{Time: t, Kind: Int, Int: v, Value: float64(v)}
}

// IsStale reports whether s is the marker that ends a series.
func (s Sample) IsStale() bool { return value.IsStaleNaN(s.Value) }

// Equal reports whether s and o have the same bits in every field.
func (s Sample) Equal(o Sample) bool {
	return s.Time == o.Time && s.Start == o.Start && s.Kind == o.Kind && s.Int == o.Int &&
		math.Float64bits(s.Value) == math.Float64bits(o.Value) && bytes.Equal(s.Blob, o.Blob)
}

// Replaces is the conflict rule: it reports whether s, written after old at the
// same time, takes its place. The last write wins, except that a resend changes
// nothing and a stale marker never replaces a number.
func (s Sample) Replaces(old Sample) bool {
	return !s.Equal(old) && (!s.IsStale() || old.IsStale())
}
