package kernel

import (
	"math"
	"slices"
)

// A Ranking is the state of one group of topk or bottomk: the K best results at
// each step, NaN being worst. Its heaps move as Prometheus' do, so that of equal
// results it keeps the same ones, if Rows are added in the same order.
type Ranking struct {
	K      int
	Bottom bool
	Steps  int // of the grid
	// AnyOrder instead settles ties for the series with the lower number.
	AnyOrder bool

	added   int
	width   int     // room per step, which grows towards K as Rows are added
	entries []entry // for each step a heap, with the worst on top
	sizes   []int32
	bars    []float64 // the top of each full heap, else NaN
}

type entry struct {
	value  float64
	series uint64
}

// A Winner is a series with its results at the steps where it is among the best.
type Winner struct {
	Series uint64
	Row
}

// beats orders the heaps.
func (r *Ranking) beats(a, b entry) bool {
	if r.AnyOrder || a.value != b.value && !math.IsNaN(b.value) {
		return r.precedes(a, b)
	}
	return math.IsNaN(b.value)
}

// precedes is a total order, with the best first.
func (r *Ranking) precedes(a, b entry) bool {
	switch {
	case a.value > b.value:
		return !r.Bottom
	case a.value < b.value:
		return r.Bottom
	case math.IsNaN(a.value) != math.IsNaN(b.value):
		return math.IsNaN(b.value)
	default:
		return a.series < b.series
	}
}

func (r *Ranking) heap(step int) []entry { return r.entries[step*r.width:][:r.sizes[step]] }

// Add enters the results of the series with the given number.
func (r *Ranking) Add(arena *Arena, series uint64, row Row) error {
	if row.Histograms != nil {
		return ErrUnusual
	}
	if r.added++; r.added > r.width && r.width < r.K {
		if err := r.widen(arena); err != nil {
			return err
		}
	}
	bars := r.bars[row.First:][:len(row.Values)]
	for i, v := range row.Values {
		if r.Bottom && v > bars[i] || !r.Bottom && v < bars[i] || IsAbsent(v) {
			continue
		}
		step, e := row.First+i, entry{v, series}
		if int(r.sizes[step]) < r.K {
			r.sizes[step]++
			r.siftUp(r.heap(step), e)
		} else if r.beats(e, r.entries[step*r.width]) && (r.AnyOrder || !math.IsNaN(v)) {
			r.siftDown(r.heap(step), e)
		}
		if int(r.sizes[step]) == r.K {
			bars[i] = r.entries[step*r.width].value
		}
	}
	return nil
}

func (r *Ranking) widen(arena *Arena) error {
	width := min(r.K, max(4, 4*r.width))
	if err := arena.Charge(r.Steps * (16*(width-r.width) + 12)); err != nil {
		return err
	}
	if r.sizes == nil {
		r.sizes, r.bars = make([]int32, r.Steps), slices.Repeat([]float64{math.NaN()}, r.Steps)
	}
	entries := make([]entry, r.Steps*width)
	for step := range r.sizes {
		copy(entries[step*width:], r.heap(step))
	}
	r.entries, r.width = entries, width
	return nil
}

// siftUp puts e into the heap, whose last place is free.
func (r *Ranking) siftUp(heap []entry, e entry) {
	at := len(heap) - 1
	for ; at > 0 && r.beats(heap[(at-1)/2], e); at = (at - 1) / 2 {
		heap[at] = heap[(at-1)/2]
	}
	heap[at] = e
}

// siftDown puts e into the heap in place of its top.
func (r *Ranking) siftDown(heap []entry, e entry) {
	at := 0
	for child := 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) && r.beats(heap[child], heap[child+1]) {
			child++
		}
		if !r.beats(e, heap[child]) {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at] = e
}

// Winners returns the series that are among the best at some step; best first if
// there is only one step. It ends the Ranking's use.
func (r *Ranking) Winners(arena *Arena) ([]Winner, error) {
	var winners []Winner
	var ends []int
	places := map[uint64]int{}
	for step := range r.sizes {
		heap := r.heap(step)
		if r.Steps == 1 {
			slices.SortFunc(heap, func(a, b entry) int {
				if r.precedes(a, b) {
					return -1
				}
				return 1
			})
		}
		for i, e := range heap {
			place, known := places[e.series]
			if !known {
				place, places[e.series] = len(winners), len(winners)
				winners, ends = append(winners, Winner{e.series, Row{First: step}}), append(ends, 0)
			}
			ends[place], heap[i].series = step+1, uint64(place)
		}
	}
	for i := range winners {
		var err error
		if winners[i].Values, err = arena.Filled(ends[i]-winners[i].First, Absent()); err != nil {
			return nil, err
		}
	}
	for step := range r.sizes {
		for _, e := range r.heap(step) {
			w := &winners[e.series]
			w.Values[step-w.First] = e.value
		}
	}
	return winners, nil
}
