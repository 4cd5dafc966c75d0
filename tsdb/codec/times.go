package codec

import (
	"fmt"
	"math"
	"slices"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// AppendTimes appends 1 to MaxSamples strictly ascending times to dst.
func AppendTimes(dst []byte, times []int64) []byte {
	w := listWriters.Get().(*listWriter)
	defer listWriters.Put(w)
	if len(times) == 1 {
		startTimes(&w.bits, times)
		return w.bits.AppendTo(dst)
	}
	w.steps = resized(w.steps, len(times))
	order(1).residuals(w.steps, times)
	steps := w.steps[1:]

	best := &w.bits
	w.writeOnFullGrid(best, times, usualStep(steps, times[len(times)-1]-times[0]))
	if interval, ok := w.findSlots(steps); ok {
		if w.writeInSlots(&w.other, times, interval); w.other.Len() < best.Len() {
			best = &w.other
		}
	}
	return best.AppendTo(dst)
}

func startTimes(out *bitstream.Writer, times []int64) {
	out.Reset()
	out.Uint(uint64(len(times) - 1))
	out.Int(times[0])
}

func (w *listWriter) writeOnFullGrid(out *bitstream.Writer, times []int64, interval int64) {
	w.offsets = w.offsets[:0]
	for i, t := range times[1:] {
		w.offsets = append(w.offsets, t-times[0]-int64(i+1)*interval)
	}
	startTimes(out, times)
	out.Uint(uint64(interval))
	w.WriteInts(out, w.offsets)
}

func (w *listWriter) writeInSlots(out *bitstream.Writer, times []int64, interval int64) {
	w.offsets = w.offsets[:0]
	for i, t := range times[1:] {
		w.offsets = append(w.offsets, t-times[0]-w.slots[i]*interval)
	}
	startTimes(out, times)
	out.Uint(0)
	out.Uint(uint64(interval))
	w.writeSequence(out, w.slots, 1)
	w.WriteInts(out, w.offsets)
}

// usualStep guesses the scrape interval, and is never 0. The mean step is not
// fooled by jitter, and the median is not fooled by missed scrapes.
func usualStep(steps []int64, total int64) int64 {
	low, median, high := quartiles(steps)
	n := int64(len(steps))
	if mean := (total + n/2) / n; mean != 0 && magnitude(mean-median) <= uint64(high-low) {
		return mean
	}
	return max(median, 1)
}

// findSlots looks for a grid of which the times hold only some slots, as when
// scrapes were missed or thinned out. It fills in w.slots.
func (w *listWriter) findSlots(steps []int64) (interval int64, ok bool) {
	shortest, longest := slices.Min(steps), slices.Max(steps)
	if len(steps) < 4 || shortest <= 0 || longest-shortest < shortest/64 {
		return 0, false
	}
	const probes = 32
	sorted := w.slots[:0]
	for i := 0; i < len(steps); i += 1 + len(steps)/probes {
		sorted = append(sorted, steps[i])
	}
	slices.Sort(sorted)
	w.slots = sorted
	guess, ok := commonStep(sorted)
	if !ok {
		return 0, false
	}
	w.slots = resized(w.slots, len(steps))
	slot, total := int64(0), 0.0
	for i, step := range steps {
		slot += nearest(float64(step)/guess, 0)
		w.slots[i], total = slot, total+float64(step)
	}
	return nearest(total/float64(slot), 0), slot != int64(len(steps))
}

// commonStep returns the longest interval of which nearly all the sorted steps
// are close to a multiple. It tries whole fractions of one of the shortest.
func commonStep(sorted []int64) (interval float64, ok bool) {
	const finestFraction, jitter = 64, 1.0 / 16
	allowed := len(sorted) / 8
	for fraction := 1.0; fraction <= finestFraction; fraction++ {
		interval = float64(sorted[allowed]) / fraction
		total, slots, strays := 0.0, 0.0, 0
		for _, step := range sorted {
			count := math.RoundToEven(float64(step) / interval)
			if count > 0 && math.Abs(float64(step)-count*interval) <= jitter*interval {
				total, slots = total+float64(step), slots+count
				interval = total / slots
			} else if strays++; strays > allowed {
				break
			}
		}
		if strays <= allowed {
			return interval, true
		}
	}
	return 0, false
}

// DecodeTimes appends the times that src holds to dst.
func DecodeTimes(dst []int64, src []byte) ([]int64, error) {
	d := decoders.Get().(*Decoder)
	defer decoders.Put(d)
	r := bitstream.NewReader(src, 0, len(src))
	later, first := r.Count(MaxSamples-1), r.Int()
	all := append(slices.Grow(dst, 1+later), first)[:len(dst)+1+later]
	times := all[len(dst)+1:]
	if later > 0 {
		d.readTimes(&r, times, first)
	}
	if r.Failed() {
		return dst, fmt.Errorf("timestamps: %w", ErrCorrupt)
	}
	previous := first
	for _, t := range times {
		if t <= previous {
			return dst, fmt.Errorf("timestamps do not ascend: %w", ErrCorrupt)
		}
		previous = t
	}
	return all, nil
}

// readTimes fills dst with the times after the first.
func (d *Decoder) readTimes(r *bitstream.Reader, dst []int64, first int64) {
	if interval := int64(r.Uint()); interval != 0 {
		d.readInts(r, dst, Whole(len(dst)))
		for i := range dst {
			dst[i] += first + int64(i+1)*interval
		}
		return
	}
	interval := int64(r.Uint())
	d.slots = resized(d.slots, len(dst))
	d.readInts(r, d.slots, Whole(len(dst)))
	d.readInts(r, dst, Whole(len(dst)))
	for i, slot := range d.slots {
		dst[i] += first + slot*interval
	}
}

// FirstTime returns the first of the times that src holds.
func FirstTime(src []byte) (int64, error) {
	r := bitstream.NewReader(src, 0, len(src))
	_, first := r.Count(MaxSamples-1), r.Int()
	return first, errorOf(&r)
}
