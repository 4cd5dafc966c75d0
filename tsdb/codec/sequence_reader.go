package codec

import (
	"errors"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// ErrCorrupt is returned for bytes that no encoder wrote.
var ErrCorrupt = errors.New("corrupt column")

// A Window picks values From up to To out of a sequence of Len.
type Window struct {
	From, To, Len int
}

// Whole returns the window of all n values.
func Whole(n int) Window { return Window{0, n, n} }

// Size returns the number of values in w.
func (w Window) Size() int { return w.To - w.From }

// A Decoder reads what an Encoder wrote. The zero value is ready for use. It
// keeps its working memory, and serves one goroutine at a time.
type Decoder struct {
	values, gaps codeReader
	restarts     []restart
	skipped      [blockLen]int64
	gapList      []int64
	exceptions   []int64
	slots        []int64
	floats       floatScratch
}

// A restart is the state in which a block begins.
type restart struct {
	offset uint64 // in bits, from the first block
	predictor
}

// ReadInts fills dst, which has the window's size. It leaves r at the end of the
// sequence only if the window reaches that far and is not empty.
func (d *Decoder) ReadInts(r *bitstream.Reader, dst []int64, w Window) error {
	d.readInts(r, dst, w)
	return errorOf(r)
}

func errorOf(r *bitstream.Reader) error {
	if r.Failed() {
		return ErrCorrupt
	}
	return nil
}

// readSection is readInts for a sequence in a section.
func (d *Decoder) readSection(r *bitstream.Reader, dst []int64, w Window) {
	section := r.Section()
	if d.readInts(&section, dst, w); section.Failed() {
		r.Fail()
	}
}

func (d *Decoder) readInts(r *bitstream.Reader, dst []int64, w Window) {
	switch {
	case w.Size() == 0:
	case w.Len == 1:
		dst[0] = r.Int()
	default:
		d.readSequence(r, dst, w)
	}
}

func (d *Decoder) readSequence(r *bitstream.Reader, dst []int64, w Window) {
	o, kind := order(r.Bits(2)), density(r.Bits(2))
	size, usual := blockLen, int64(0)
	switch kind {
	case uniform:
		size, usual = w.Len, r.Int()
	case dense:
		d.values.readHeader(r)
	case sparse:
		if usual = r.Int(); w.Len > blockLen {
			size <<= r.Small(maxBlockDoublings)
		}
		d.gaps.readHeader(r)
		d.values.readHeader(r)
	}
	if o > maxOrder || kind > sparse {
		r.Fail()
	}
	if kind == dense && w.From == 0 && w.Len <= size && !r.Failed() {
		d.readFirstBlock(r, dst, o)
		return
	}
	d.readRestarts(r, o, w.Len, size)

	firstBlock := *r
	for block := w.From / size; len(dst) > 0 && !r.Failed(); block++ {
		start := block * size
		p := d.restarts[block].predictor
		*r = firstBlock
		r.Skip(d.restarts[block].offset)

		// From here on, part counts the block's residuals rather than its values.
		part := Window{max(w.From-start, 0), min(w.To-start, size), min(w.Len-start, size)}
		out := dst[:part.Size()]
		dst = dst[len(out):]
		if o > 0 {
			if part.From == 0 {
				out[0], out = p.value, out[1:]
			}
			part = Window{max(part.From-1, 0), part.To - 1, part.Len - 1}
		}
		switch kind {
		case uniform:
			p.skip(part.From, usual)
			fill(out, usual)
		case dense:
			d.values.read(r, d.skipped[:part.From])
			p.integrate(d.skipped[:part.From])
			d.values.read(r, out)
		case sparse:
			d.readSparse(r, out, part, usual, &p)
		}
		p.integrate(out)
	}
}

// readFirstBlock is the fast path for the start of a short dense sequence, which has no restarts to seek by.
func (d *Decoder) readFirstBlock(r *bitstream.Reader, dst []int64, o order) {
	p := predictor{order: o}
	if o > 0 {
		p.value = r.Int()
		dst[0], dst = p.value, dst[1:]
	}
	if o > 1 {
		p.slope = r.Int()
	}
	d.values.read(r, dst)
	p.integrate(dst)
}

func (d *Decoder) readRestarts(r *bitstream.Reader, o order, n, size int) {
	at := restart{predictor: predictor{order: o}}
	d.restarts = d.restarts[:0]
	var length, rise int64
	for start := 0; start < n && !r.Failed(); start += size {
		if start > 0 {
			length += r.Int()
			at.offset += uint64(length)
		}
		if o > 0 && start == 0 {
			at.value = r.Int()
		} else if o > 0 {
			rise += r.Int()
			at.value += rise
		}
		if o > 1 {
			at.slope = r.Int()
		}
		d.restarts = append(d.restarts, at)
	}
}

// readSparse fills dst with part of a block's residuals, and steps p over those before.
func (d *Decoder) readSparse(r *bitstream.Reader, dst []int64, part Window, usual int64, p *predictor) {
	count := r.Count(part.Len)
	d.gapList, d.exceptions = resized(d.gapList, count), resized(d.exceptions, count)
	d.gaps.read(r, d.gapList)
	d.values.read(r, d.exceptions)
	fill(dst, usual)
	next, skipped := 0, 0
	for i, gap := range d.gapList {
		if uint64(gap) >= uint64(part.Len-next) {
			r.Fail()
			return
		}
		at := next + int(gap)
		next = at + 1
		if at < part.From {
			p.skip(int(gap), usual)
			p.skip(1, d.exceptions[i])
			skipped = next
		} else if at < part.To {
			dst[at-part.From] = d.exceptions[i]
		}
	}
	p.skip(part.From-skipped, usual)
}
