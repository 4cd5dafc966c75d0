package kernel

import (
	"math"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/promql/parser"
)

// Accumulates reports whether an Accumulator can evaluate the aggregation.
func Accumulates(op parser.ItemType) bool {
	switch op {
	case parser.SUM, parser.AVG, parser.MIN, parser.MAX, parser.COUNT, parser.GROUP:
		return true
	default:
		return false
	}
}

// An Accumulator is the state of one group of an aggregation at each step. It
// is plain data, and the states of any division of the group can be merged.
type Accumulator struct {
	Op    parser.ItemType
	Steps int // of the grid

	// The slices span the same steps, and grow as Rows are added.
	First  int
	Values []float64 // sum, extreme or count; Absent where nothing was added
	Lost   []float64 // sum and avg: what rounding has taken from Values; nil for a sum of one Row
	Counts []float64 // avg

	// A sum has had zeros added from step ZeroFrom up to ZeroTo. Idle counters
	// are most of what gets summed, and this way each costs a comparison.
	ZeroFrom, ZeroTo int

	// A sum of histograms uses only these, which span the whole grid.
	Histograms, LostHistograms []*histogram.FloatHistogram
}

// Add adds a Row that is not empty.
func (a *Accumulator) Add(arena *Arena, row Row) error {
	counts := a.Op == parser.COUNT || a.Op == parser.GROUP
	switch {
	case row.Histograms != nil && !counts:
		return a.addHistograms(arena, row)
	case row.Flat && a.Op == parser.SUM && row.Values[0] == 0 && a.addZeros(row.First, row.End()):
		return nil
	case a.Op == parser.SUM && len(a.Values) == 0:
		return a.startSum(arena, row)
	}
	if err := a.cover(arena, row.First, row.End()); err != nil {
		return err
	}
	at := row.First - a.First
	switch {
	case counts:
		count(a.Values[at:], row.Values)
		return nil
	case a.Op == parser.AVG && !countSummable(a.Counts[at:], row.Values):
		return ErrUnusual // the mean may be finite although the sum is not
	}
	a.fold(at, row.Values)
	return nil
}

// countSummable counts values, unless one is so large that a sum could overflow.
func countSummable(counts, values []float64) bool {
	const huge = 1e290
	counts = counts[:len(values)]
	for i, v := range values {
		switch size := math.Abs(v); {
		case size < huge:
			counts[i]++
		case size <= math.MaxFloat64:
			return false
		case !IsAbsent(v):
			counts[i]++
		}
	}
	return true
}

// startSum does without Lost, since many groups have only one member.
func (a *Accumulator) startSum(arena *Arena, row Row) error {
	values, err := arena.Floats(len(row.Values))
	for i, v := range row.Values[:len(values)] {
		if math.Float64bits(v) == 1<<63 {
			v = 0 // a sum is never -0
		}
		values[i] = v
	}
	a.First, a.Values = row.First, values
	return err
}

// addZeros reports whether the steps could be joined to those that have a zero.
func (a *Accumulator) addZeros(from, to int) bool {
	switch {
	case a.ZeroFrom == a.ZeroTo:
		a.ZeroFrom, a.ZeroTo = from, to
	case from <= a.ZeroTo && a.ZeroFrom <= to:
		a.ZeroFrom, a.ZeroTo = min(a.ZeroFrom, from), max(a.ZeroTo, to)
	default:
		return false
	}
	return true
}

func count(counts, values []float64) {
	counts = counts[:len(values)]
	for i, v := range values {
		if !IsAbsent(v) {
			counts[i] = orZero(counts[i]) + 1
		}
	}
}

func orZero(v float64) float64 {
	if IsAbsent(v) {
		return 0
	}
	return v
}

// fold combines values with a.Values from index at on.
func (a *Accumulator) fold(at int, values []float64) {
	state := a.Values[at:][:len(values)]
	switch a.Op {
	case parser.MIN:
		for i, v := range values {
			if !IsAbsent(v) {
				state[i] = lesser(state[i], v)
			}
		}
	case parser.MAX:
		for i, v := range values {
			if !IsAbsent(v) {
				state[i] = greater(state[i], v)
			}
		}
	case parser.SUM, parser.AVG:
		lost := a.Lost[at:][:len(values)]
		for i, v := range values {
			if !IsAbsent(v) {
				c := compensated{orZero(state[i]), lost[i]}.plus(v)
				state[i], lost[i] = c.sum, c.lost
			}
		}
	default:
		addPresent(state, values)
	}
}

func addPresent(sums, values []float64) {
	for i, v := range values {
		if !IsAbsent(v) {
			sums[i] = orZero(sums[i]) + v
		}
	}
}

// cover makes the slices span the steps from one up to another.
func (a *Accumulator) cover(arena *Arena, from, to int) error {
	if had := len(a.Values); had > 0 {
		if a.First <= from && to <= a.First+had {
			var err error
			if a.Op == parser.SUM && a.Lost == nil {
				a.Lost, err = arena.Filled(had, 0)
			}
			return err
		}
		// At least doubling keeps the copying linear.
		from, to = max(0, min(from, a.First-had)), min(a.Steps, max(to, a.First+2*had))
	}
	var err error
	widen := func(old []float64, blank float64) (wider []float64) {
		if err == nil {
			wider, err = arena.Filled(to-from, blank)
		}
		if err == nil && len(old) > 0 {
			copy(wider[a.First-from:], old)
		}
		return wider
	}
	a.Values = widen(a.Values, Absent())
	if a.Op == parser.SUM || a.Op == parser.AVG {
		a.Lost = widen(a.Lost, 0)
	}
	if a.Op == parser.AVG {
		a.Counts = widen(a.Counts, 0)
	}
	a.First = from
	return err
}

// addHistograms sums the gauge histograms that rate and its like produce.
func (a *Accumulator) addHistograms(arena *Arena, row Row) error {
	if a.Op != parser.SUM || row.HasFloats() {
		return ErrUnusual
	}
	if a.Histograms == nil {
		if err := arena.Charge(16 * a.Steps); err != nil {
			return err
		}
		a.Histograms, a.LostHistograms = make([]*histogram.FloatHistogram, a.Steps), make([]*histogram.FloatHistogram, a.Steps)
	}
	for i, h := range row.Histograms {
		if h == nil {
			continue
		}
		if h.CounterResetHint != histogram.GaugeType {
			return ErrUnusual // upstream compares the hints of counters, and may warn
		}
		step, had := row.First+i, 0
		if sum := a.Histograms[step]; sum == nil {
			a.Histograms[step] = h.Copy()
		} else {
			had = sum.Size()
			lost, _, reconciled, err := sum.KahanAdd(h, a.LostHistograms[step])
			if err != nil || reconciled {
				return ErrUnusual
			}
			a.LostHistograms[step] = lost
		}
		if err := arena.Charge(2 * max(0, a.Histograms[step].Size()-had)); err != nil {
			return err
		}
	}
	return nil
}

// Merge adds the state of another part of the group, and may modify it.
func (a *Accumulator) Merge(arena *Arena, b *Accumulator) error {
	if b.Histograms != nil {
		row, err := b.Result(arena)
		if err != nil {
			return err
		}
		return a.addHistograms(arena, row)
	}
	if b.ZeroFrom < b.ZeroTo && !a.addZeros(b.ZeroFrom, b.ZeroTo) {
		if err := b.writeZeros(arena); err != nil {
			return err
		}
	}
	if len(b.Values) == 0 {
		return nil
	}
	if err := a.cover(arena, b.First, b.First+len(b.Values)); err != nil {
		return err
	}
	at := b.First - a.First
	if b.Lost != nil {
		addPresent(a.Lost[at:], b.Lost)
	}
	if b.Counts != nil {
		addPresent(a.Counts[at:], b.Counts)
	}
	a.fold(at, b.Values)
	return nil
}

func (a *Accumulator) writeZeros(arena *Arena) error {
	if a.ZeroFrom == a.ZeroTo {
		return nil
	}
	if err := a.cover(arena, a.ZeroFrom, a.ZeroTo); err != nil {
		return err
	}
	zeros := a.Values[a.ZeroFrom-a.First : a.ZeroTo-a.First]
	for i, v := range zeros {
		zeros[i] = orZero(v)
	}
	return nil
}

// Result returns the aggregate, which takes over a's memory.
func (a *Accumulator) Result(arena *Arena) (Row, error) {
	if a.Histograms != nil {
		return a.histogramResult(arena)
	}
	if len(a.Values) == 0 {
		zeros, err := arena.Filled(a.ZeroTo-a.ZeroFrom, 0)
		return Row{First: a.ZeroFrom, Values: zeros, Flat: true}, err
	}
	if err := a.writeZeros(arena); err != nil {
		return Row{}, err
	}
	if a.Lost == nil && a.Op != parser.GROUP {
		return Row{First: a.First, Values: a.Values}.Trimmed(), nil
	}
	for i, v := range a.Values {
		switch {
		case IsAbsent(v):
		case a.Op == parser.GROUP:
			a.Values[i] = 1
		case a.Op == parser.SUM:
			a.Values[i] = compensated{v, a.Lost[i]}.total()
		case a.Op == parser.AVG:
			a.Values[i] = compensated{v, a.Lost[i]}.mean(a.Counts[i])
		}
	}
	return Row{First: a.First, Values: a.Values}.Trimmed(), nil
}

func (a *Accumulator) histogramResult(arena *Arena) (Row, error) {
	if len(a.Values) > 0 || a.ZeroFrom < a.ZeroTo {
		return Row{}, ErrUnusual // floats in the same group
	}
	values, err := arena.Filled(a.Steps, Absent())
	if err != nil {
		return Row{}, err
	}
	for step, h := range a.Histograms {
		if h == nil {
			continue
		}
		if lost := a.LostHistograms[step]; lost != nil {
			if _, _, _, err := h.Add(lost); err != nil {
				return Row{}, ErrUnusual
			}
		}
		h.Compact(0)
		values[step] = 0
	}
	return Row{Values: values, Histograms: a.Histograms}.Trimmed(), nil
}
