package remoteread

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/prometheus/prometheus/prompb"

	"github.com/halitedb/halite/tsdb/sample"
)

// An XOR chunk, as Prometheus defines it, is big-endian bits:
//
//	| count (16) | time (varint) | value (64) | step (uvarint) | change | ( change of step | change ) ... |
//
//	change of step: 0, or 10 and 14 bits, or 110 and 17, or 1110 and 20, or 1111 and 64
//	change:         0, or 10 and the bits of the window, or 11, leading zeros (5), width (6) and the bits
//
// A change is the XOR of two values. Prometheus moves the window as samples
// arrive. With the column at hand, one window serves a whole chunk, and the loop
// needs no branch. And what the times contribute is worked out once for all the
// series that share them.

const (
	floatsPerChunk = 480
	// These bound the plans that are kept.
	maxPlannedTimes  = 1 << 19
	maxPlannedChunks = 1 << 13
)

// A chunkPlan is what the chunks of some times have in common.
type chunkPlan struct {
	within   sample.Range
	steps    []uint32 // for each sample: the change of step << 8 | its width; unused for the first two
	widest   uint
	constant []byte // the whole chunk of a series that is always 0
	valueAt  int    // where the first value lies in it
	changeAt int    // and where the first change does
}

type timesPlan struct {
	times  []int64
	chunks []chunkPlan
}

type planKey struct {
	first, last int64
	count       int
}

type xorEncoder struct {
	plans map[planKey]timesPlan
	// The plans point into these.
	times     []int64
	steps     []uint32
	chunks    []chunkPlan
	constants []byte

	chunk [floatsPerChunk*12 + 64]byte
}

// bytes returns about the memory that x holds.
func (x *xorEncoder) bytes() int { return 12*cap(x.times) + 256*cap(x.chunks) + cap(x.constants) }

func (x *xorEncoder) forgetPlans() {
	clear(x.plans)
	x.times, x.steps, x.chunks, x.constants = x.times[:0], x.steps[:0], x.chunks[:0], x.constants[:0]
}

func (x *xorEncoder) encode(times []int64, values []float64, isConstant bool, add addChunk) {
	chunks := x.planFor(times).chunks
	for i := range chunks {
		plan := &chunks[i]
		add(plan.within, prompb.Chunk_XOR, x.encodeChunk(plan, values[:len(plan.steps)], isConstant))
		values = values[len(plan.steps):]
	}
}

func (x *xorEncoder) planFor(times []int64) timesPlan {
	key := planKey{times[0], times[len(times)-1], len(times)}
	if plan := x.plans[key]; slices.Equal(plan.times, times) {
		return plan
	}
	if x.plans == nil {
		x.plans = map[planKey]timesPlan{}
	} else if len(x.times) > maxPlannedTimes || len(x.chunks) > maxPlannedChunks {
		x.forgetPlans()
	}
	firstTime, firstChunk := len(x.times), len(x.chunks)
	x.times, x.steps = append(x.times, times...), append(x.steps, make([]uint32, len(times))...)
	for steps := x.steps[firstTime:]; len(times) > 0; {
		chunk := x.planChunk(times[:min(len(times), floatsPerChunk)], steps)
		x.chunks = append(x.chunks, chunk)
		times, steps = times[len(chunk.steps):], steps[len(chunk.steps):]
	}
	plan := timesPlan{x.times[firstTime:], x.chunks[firstChunk:]}
	x.plans[key] = plan
	return plan
}

// planChunk takes as many of the times as it can. It ends the chunk at a change
// of step that would take 64 bits, which is hardly less than a new chunk does.
func (x *xorEncoder) planChunk(times []int64, steps []uint32) (p chunkPlan) {
	head := binary.AppendVarint(x.chunk[:2], times[0])
	p.valueAt = len(head)
	head = binary.BigEndian.AppendUint64(head, 0)
	w, n := bitWriter{at: len(head)}, 1
	if len(times) > 1 {
		p.changeAt = len(binary.AppendUvarint(head, uint64(times[1]-times[0])))
		w, n = bitWriter{at: p.changeAt}.put(x.chunk[:], 0, 1), 2
	}
	for ; n < len(times); n++ {
		code, width := encodeChangeOfStep(times[n] - 2*times[n-1] + times[n-2])
		if width == 0 {
			break
		}
		steps[n], p.widest = uint32(code<<8|uint64(width)), max(p.widest, width)
		w = w.put(x.chunk[:], code<<1, width+1)
	}
	binary.BigEndian.PutUint16(x.chunk[:], uint16(n))
	x.constants = append(x.constants, x.chunk[:w.end()]...)
	p.within, p.steps, p.constant = sample.Range{Min: times[0], Max: times[n-1]}, steps[:n], x.constants[len(x.constants)-w.end():]
	return p
}

// encodeChangeOfStep returns a width of 0 for a change that needs over 20 bits.
func encodeChangeOfStep(d int64) (code uint64, width uint) {
	fits := func(width uint) bool { return -1<<(width-1) < d && d <= 1<<(width-1) }
	switch {
	case d == 0:
		return 0, 1
	case fits(14):
		return 0b10<<14 | uint64(d)&(1<<14-1), 16
	case fits(17):
		return 0b110<<17 | uint64(d)&(1<<17-1), 20
	case fits(20):
		return 0b1110<<20 | uint64(d)&(1<<20-1), 24
	}
	return 0, 0
}

// encodeChunk returns bytes that are valid until the next call.
func (x *xorEncoder) encodeChunk(p *chunkPlan, values []float64, isConstant bool) []byte {
	first, changed := math.Float64bits(values[0]), uint64(0)
	if !isConstant {
		for _, v := range values {
			changed |= math.Float64bits(v) ^ first
		}
	}
	if binary.BigEndian.PutUint64(p.constant[p.valueAt:], first); changed == 0 {
		return p.constant
	}
	buf := x.chunk[:]
	leading, trailing := uint(min(31, bits.LeadingZeros64(changed))), uint(bits.TrailingZeros64(changed))
	width := 64 - leading - trailing
	change := (math.Float64bits(values[1]) ^ first) >> trailing
	w := bitWriter{at: copy(buf, p.constant[:p.changeAt])}.put(buf, uint64(0b11<<11|leading<<6|width&63), 13)
	if width > 32 {
		w = w.put(buf, change>>32, width-32)
	}
	w = w.put(buf, change&(1<<32-1), min(width, 32))
	if p.widest+2+width <= maxPut {
		w = putNarrow(w, buf, p.steps[2:], values[1:], trailing, width)
	} else {
		w = putWide(w, buf, p.steps[2:], values[1:], trailing, width)
	}
	return buf[:w.end()]
}

// putNarrow writes the samples after values[0], each of which fits one put.
func putNarrow(w bitWriter, buf []byte, steps []uint32, values []float64, trailing, width uint) bitWriter {
	before, mark := math.Float64bits(values[0]), uint64(0b10)<<(width&63)
	for i, v := range values[1:][:len(steps)] {
		code, size := (math.Float64bits(v)^before)>>(trailing&63), uint(1)
		if before = math.Float64bits(v); code != 0 {
			code, size = code|mark, width+2
		}
		w = w.put(buf, uint64(steps[i]>>8)<<(size&63)|code, uint(uint8(steps[i]))+size)
	}
	return w
}

// putWide is putNarrow for a window of over 30 bits. It writes the low ones apart.
func putWide(w bitWriter, buf []byte, steps []uint32, values []float64, trailing, width uint) bitWriter {
	before, lowWidth := math.Float64bits(values[0]), min(width, 40)
	mark := uint64(0b10) << ((width - lowWidth) & 63)
	for i, v := range values[1:][:len(steps)] {
		change := (math.Float64bits(v) ^ before) >> (trailing & 63)
		before = math.Float64bits(v)
		all := uint(int64(change|-change) >> 63) // all ones if there is a change
		size := 1 + (width-lowWidth+1)&all
		w = w.put(buf, uint64(steps[i]>>8)<<(size&63)|mark&uint64(all)|change>>40, uint(uint8(steps[i]))+size)
		w = w.put(buf, change&(1<<40-1), lowWidth&all)
	}
	return w
}

// maxPut is the most bits that one put takes.
const maxPut = 56

// A bitWriter is a place in a buffer, which needs 8 bytes to spare. It is passed by value to stay in registers.
type bitWriter struct {
	at      int
	pending uint64 // its low bits belong in the byte at
	used    uint
}

func (w bitWriter) put(buf []byte, code uint64, width uint) bitWriter {
	pending, used := w.pending<<(width&63)|code, w.used+width
	binary.BigEndian.PutUint64(buf[w.at:w.at+8], pending<<(-used&63))
	return bitWriter{w.at + int(used>>3), pending, used & 7}
}

func (w bitWriter) end() int { return w.at + int(w.used+7)>>3 }
