package codec

import "github.com/halitedb/halite/tsdb/codec/bitstream"

const (
	// blockLen is the distance between restart points.
	blockLen = 512
	// maxBlockDoublings bounds how much further apart a sparse sequence may put them.
	maxBlockDoublings = 7
	// shortColumn is the length up to which the encoder searches less. Such
	// columns come from flushes, which are on the write path and are soon rewritten.
	shortColumn = 160
)

// A density says how the residuals of a sequence are stored.
type density int

const (
	uniform density = iota // all are the same
	dense                  // each is coded
	sparse                 // those that differ from the usual one are coded, with the gaps between them
)

// An Encoder writes sequences of integers and floats. The zero value is ready
// for use. It keeps its working memory, and serves one goroutine at a time.
type Encoder struct {
	values, gaps codeWriter
	residuals    []int64
	probes       []int64
	positions    []int32 // of the residuals that differ from the usual one
	gapList      []int64
	blocks       bitstream.Writer
	floats       floatScratch
}

// WriteInts writes values, but not their number.
func (e *Encoder) WriteInts(w *bitstream.Writer, values []int64) {
	o, _ := e.chooseOrder(values, false)
	e.writeSequence(w, values, o)
}

func (e *Encoder) writeSequence(w *bitstream.Writer, values []int64, o order) {
	n := len(values)
	if n == 0 {
		return
	}
	if n == 1 {
		w.Int(values[0])
		return
	}
	e.residuals = resized(e.residuals, n)
	o.residuals(e.residuals, values)
	residuals := e.residuals[o.seeded():]
	_, usual, _ := quartiles(residuals)
	unusual := 0
	for _, r := range residuals {
		if r != usual {
			unusual++
		}
	}
	w.Bits(uint64(o), 2)
	switch {
	case unusual == 0:
		w.Bits(uint64(uniform), 2)
		w.Int(usual)
		e.writeBlocks(w, values, o, n, func(*bitstream.Writer, int, int) {})
	case 5*unusual < 2*len(residuals):
		w.Bits(uint64(sparse), 2)
		e.writeSparse(w, values, o, usual, unusual)
	default:
		w.Bits(uint64(dense), 2)
		e.values.fit(residuals, chooseCentre(residuals))
		e.values.writeHeader(w)
		e.writeBlocks(w, values, o, blockLen, func(w *bitstream.Writer, from, to int) {
			e.values.write(w, from, to-o.seeded())
		})
	}
}

func (e *Encoder) writeSparse(w *bitstream.Writer, values []int64, o order, usual int64, unusual int) {
	n, size := len(values), blockLen
	w.Int(usual)
	if n > blockLen {
		// Reading costs by the exception, so blocks grow until they hold enough of those.
		doublings := 0
		for ; size < n && doublings < maxBlockDoublings && unusual*(size/blockLen) < n/2; size *= 2 {
			doublings++
		}
		w.Small(doublings)
	}

	exceptions := e.findExceptions(o, size, usual)
	e.gaps.fit(e.gapList, 0)
	e.values.fit(exceptions, chooseCentre(exceptions))
	e.gaps.writeHeader(w)
	e.values.writeHeader(w)
	next := 0
	e.writeBlocks(w, values, o, size, func(w *bitstream.Writer, _, to int) {
		first := next
		for next < len(e.positions) && int(e.positions[next]) < to {
			next++
		}
		w.Uint(uint64(next - first))
		e.gaps.write(w, first, next)
		e.values.write(w, first, next)
	})
}

// findExceptions moves the residuals other than usual to the front of
// e.residuals and returns them. It fills in their positions and gaps.
func (e *Encoder) findExceptions(o order, blockSize int, usual int64) []int64 {
	residuals := e.residuals
	e.positions = resized(e.positions, len(residuals))
	positions, found := e.positions, 0
	for i := o.seeded(); i < len(residuals); i++ {
		r := residuals[i]
		residuals[found], positions[found] = r, int32(i)
		if r != usual {
			found++
		}
	}
	e.gapList = resized(e.gapList, found)
	kept, next := 0, 0
	for i, position := range positions[:found] {
		at := int(position)
		first := at&^(blockSize-1) + o.seeded()
		if at < first {
			continue // the block's seed covers it
		}
		e.gapList[kept], residuals[kept], positions[kept] = int64(at-max(next, first)), residuals[i], position
		kept, next = kept+1, at+1
	}
	e.gapList, e.positions = e.gapList[:kept], positions[:kept]
	return residuals[:kept]
}

// writeBlocks writes the directory of restart points and then, through
// writeBody, the residuals of each block of values.
func (e *Encoder) writeBlocks(w *bitstream.Writer, values []int64, o order, size int, writeBody func(w *bitstream.Writer, from, to int)) {
	if o > 0 {
		w.Int(values[0])
	}
	if o > 1 {
		w.Int(values[1] - values[0])
	}
	if len(values) <= size {
		writeBody(w, 0, len(values))
		return
	}
	e.blocks.Reset()
	var lastLength, lastRise int64
	for from := 0; from < len(values); from += size {
		before, to := e.blocks.Len(), min(from+size, len(values))
		writeBody(&e.blocks, from, to)
		if to == len(values) {
			break
		}
		length, rise := int64(e.blocks.Len()-before), values[to]-values[from]
		w.Int(length - lastLength)
		if o > 0 {
			w.Int(rise - lastRise)
		}
		if o > 1 {
			w.Int(values[to] - values[to-1])
		}
		lastLength, lastRise = length, rise
	}
	w.Append(&e.blocks)
}
