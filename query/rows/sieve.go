package rows

import (
	"cmp"
	"math"
	"slices"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/tsdb/sample"
)

// A comparison passes a value by how it stands to an operand.
type comparison struct {
	Operand             float64
	Below, Equal, Above bool
}

var operators = map[string]comparison{
	"<": {Below: true}, "<=": {Below: true, Equal: true},
	"==": {Equal: true}, "!=": {Below: true, Above: true},
	">": {Above: true}, ">=": {Above: true, Equal: true},
}

func parseComparisons(wire []*rowsv1.Comparison) (parsed []comparison, _ error) {
	if len(wire) > maxComparisons {
		return nil, invalidf("%d comparisons, over the limit of %d", len(wire), maxComparisons)
	}
	for _, w := range wire {
		c, known := operators[w.GetOp()]
		if !known {
			return nil, invalidf("the operator %.20q is not one of < <= == != >= >", w.GetOp())
		}
		c.Operand = w.GetValue()
		parsed = append(parsed, c)
	}
	return parsed, nil
}

func (c *comparison) passesFloat(v float64) bool {
	switch {
	case v < c.Operand:
		return c.Below
	case v > c.Operand:
		return c.Above
	case v == c.Operand:
		return c.Equal
	}
	return c.Below && c.Above // a NaN differs from everything
}

func (c *comparison) passes(s sample.Sample) bool {
	switch {
	case s.IsStale() || s.Kind.IsHistogram():
		return false
	case s.Kind != sample.Int || s.Value != c.Operand:
		return c.passesFloat(s.Value)
	case c.Operand >= math.MaxInt64: // 2^63, to which the largest integers round
		return c.Below
	}
	return [...]bool{c.Below, c.Equal, c.Above}[1+cmp.Compare(s.Int, int64(c.Operand))]
}

// A sieve applies comparisons and a limit on versions to series after series.
// Its results are valid until it is given the next.
type sieve struct {
	comparisons []comparison
	versions    int

	cells, overwritten sample.Column
}

// passing returns the cells that pass all comparisons.
func (s *sieve) passing(family sample.Family, c sample.Column) sample.Column {
	if len(s.comparisons) == 0 {
		return c
	}
	s.cells.Reset()
	if family == sample.Notes {
		return s.cells
	}
	isPlain := c.IsPlain()
cells:
	for i, v := range c.Values {
		for j := range s.comparisons {
			if isPlain && !math.IsNaN(v) {
				if !s.comparisons[j].passesFloat(v) {
					continue cells
				}
			} else if !s.comparisons[j].passes(c.At(i)) {
				continue cells
			}
		}
		s.cells.Append(c.At(i))
	}
	return s.cells
}

// versionsOf returns the overwritten values that go with some cells.
func (s *sieve) versionsOf(cells, overwritten sample.Column) sample.Column {
	s.overwritten.Reset()
	for i, t := range overwritten.Times {
		// A value is too old if the one that many places on is of the same time.
		later := i + s.versions - 1
		isTooOld := later < overwritten.Len() && overwritten.Times[later] == t
		if _, isWanted := slices.BinarySearch(cells.Times, t); isWanted && !isTooOld {
			s.overwritten.Append(overwritten.At(i))
		}
	}
	return s.overwritten
}

// parseVersions returns how many values of one cell are wanted, the current one included.
func parseVersions(wire uint32) int { return int(min(max(wire, 1), math.MaxUint16)) }
