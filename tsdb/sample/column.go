package sample

import "slices"

// A Column holds samples as parallel slices. Times and Values always have one
// element per sample. Each other slice is either as long or, when that field is
// zero in every sample, may be empty; so plain floats cost 16 bytes each.
type Column struct {
	Times  []int64
	Values []float64
	Starts []int64
	Kinds  []Kind
	Ints   []int64
	Blobs  [][]byte
}

// Len returns the number of samples.
func (c *Column) Len() int { return len(c.Values) }

// IsPlain reports that c holds only floats without start times.
func (c *Column) IsPlain() bool { return len(c.Kinds) == 0 && len(c.Starts) == 0 }

// Reset empties c and keeps its capacity.
func (c *Column) Reset() {
	c.Times, c.Values = c.Times[:0], c.Values[:0]
	if !c.IsPlain() {
		clear(c.Blobs)
		c.Starts, c.Kinds, c.Ints, c.Blobs = c.Starts[:0], c.Kinds[:0], c.Ints[:0], c.Blobs[:0]
	}
}

// At returns sample i.
func (c *Column) At(i int) Sample {
	return Sample{
		Time: c.Times[i], Value: c.Values[i],
		Start: optionalAt(c.Starts, i), Kind: optionalAt(c.Kinds, i),
		Int: optionalAt(c.Ints, i), Blob: optionalAt(c.Blobs, i),
	}
}

// Append adds s to c, which shares s.Blob from then on.
func (c *Column) Append(s Sample) {
	n := c.Len()
	c.Times, c.Values = append(c.Times, s.Time), append(c.Values, s.Value)
	if s.Kind == Float && s.Start == 0 && c.IsPlain() {
		return
	}
	c.Starts = appendOptional(c.Starts, n, s.Start, s.Start != 0)
	c.Kinds = appendOptional(c.Kinds, n, s.Kind, s.Kind != Float)
	c.Ints = appendOptional(c.Ints, n, s.Int, s.Kind == Int)
	c.Blobs = appendOptional(c.Blobs, n, s.Blob, s.Kind.HasBlob())
}

// AppendFloat adds a float without a start time.
func (c *Column) AppendFloat(t int64, v float64) {
	if c.IsPlain() {
		c.Times, c.Values = append(c.Times, t), append(c.Values, v)
		return
	}
	c.Append(Sample{Time: t, Value: v})
}

// AppendColumn adds all of src to c.
func (c *Column) AppendColumn(src *Column) {
	c.Times = append(c.Times, src.Times...)
	c.AppendValues(src)
}

// AppendValues is AppendColumn without the times, for callers that keep those apart.
func (c *Column) AppendValues(src *Column) {
	n, added := c.Len(), src.Len()
	c.Values = append(c.Values, src.Values...)
	if c.IsPlain() && src.IsPlain() {
		return
	}
	c.Starts = concatOptional(c.Starts, n, src.Starts, added)
	c.Kinds = concatOptional(c.Kinds, n, src.Kinds, added)
	c.Ints = concatOptional(c.Ints, n, src.Ints, added)
	c.Blobs = concatOptional(c.Blobs, n, src.Blobs, added)
}

// Slice returns samples i up to j, sharing c's memory.
func (c *Column) Slice(i, j int) Column {
	return Column{
		c.Times[i:j], c.Values[i:j],
		sliceOptional(c.Starts, i, j), sliceOptional(c.Kinds, i, j),
		sliceOptional(c.Ints, i, j), sliceOptional(c.Blobs, i, j),
	}
}

// Between returns the part of a sorted column that lies in r, sharing c's memory.
func (c *Column) Between(r Range) Column { return c.Slice(r.Search(c.Times)) }

func optionalAt[T any](s []T, i int) (v T) {
	if len(s) > 0 {
		return s[i]
	}
	return v
}

func sliceOptional[T any](s []T, i, j int) []T {
	if len(s) == 0 {
		return nil
	}
	return s[i:j]
}

func appendOptional[T any](s []T, n int, v T, isSet bool) []T {
	if !isSet && len(s) == 0 {
		return s
	}
	return append(padded(s, n), v)
}

func concatOptional[T any](s []T, n int, src []T, added int) []T {
	if len(s) == 0 && len(src) == 0 {
		return s
	}
	return padded(append(padded(s, n), src...), n+added)
}

// padded extends s with zeros to n elements.
func padded[T any](s []T, n int) []T {
	had := len(s)
	s = slices.Grow(s, n-had)[:n]
	clear(s[had:])
	return s
}
