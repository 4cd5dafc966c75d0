package codec

import (
	"math"
	"math/bits"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

// A code says how each number of a list is written. A number is
// centre + step × s, and s is stored at a fixed width or as a bin and raw bits.
type code struct {
	centre, step int64
	binned       bool

	width uint // if not binned

	binning  binning
	firstBin int // the bin of symbol 0
	prefix   prefixCode
}

func (c *code) writeHeader(w *bitstream.Writer) {
	w.Int(c.centre)
	if w.Bit(c.binned); c.binned {
		w.Uint(uint64(c.binning.lowBits))
		w.Small(c.binning.fineBits)
		w.Int(int64(c.firstBin))
		c.prefix.write(w)
	} else if w.Small(int(c.width)); c.width == 0 {
		return
	}
	if w.Bit(c.step != 1); c.step != 1 {
		zeros := bits.TrailingZeros64(uint64(c.step))
		w.Small(zeros)
		w.Uint(uint64(c.step) >> zeros >> 1)
	}
}

// A codeWriter fits a code to a list and then writes any parts of that list.
type codeWriter struct {
	code
	stored  []int64 // each number's s
	bins    []int16 // each number's bin in the finest binning
	tallies []tally
	fields  []bitstream.Field
	wide    bool // some number takes more bits than a Field holds

	counts  [2 * binsPerSign]int32 // by finest bin; all zero between calls
	byBin   [2 * binsPerSign]binCode
	symbols [maxSymbols]uint32
	codes   [maxSymbols]uint16
	tree    huffmanTree
}

type binCode struct {
	code            uint16
	length, rawBits uint8
}

// fit chooses the code for list, which it overwrites and keeps.
func (c *codeWriter) fit(list []int64, centre int64) {
	c.stored, c.centre, c.binned = list, centre, false
	var low, high int64
	c.step, low, high = divideOut(list, centre)
	c.width = uint(bits.Len64(uint64(high - low)))
	c.wide = c.width > bitstream.MaxFieldBits

	const fewestWorthATable = 16
	if len(list) >= fewestWorthATable && c.width > 1 && c.fitBins(low, high) {
		return
	}
	c.centre += low * c.step
	for i := range list {
		list[i] -= low
	}
}

// fitBins switches to bins if they beat the fixed width.
func (c *codeWriter) fitBins(low, high int64) bool {
	n, finest := len(c.stored), binning{}
	if n > shortColumn {
		finest.fineBits = maxFineBits
	}
	c.tally(finest, low, high)
	b, cost := chooseBinning(c.tallies, n, finest.fineBits)
	// A fixed width is quicker to read, and Huffman codes fall a little short of the estimate.
	if cost >= float32(n)*(float32(c.width)-0.05) {
		return false
	}
	c.binned = true
	// When a few bins hold nearly everything, whole-bit code lengths can waste half a
	// bit a value. The estimate does not see that; smaller bins spread the loss.
	if actual := c.buildPrefix(b); n > shortColumn && actual > cost+float32(n)/16 {
		for finer := b; finer.fineBits < maxFineBits; {
			finer = binning{max(finer.lowBits-1, 0), finer.fineBits + 1}
			if cost := c.buildPrefix(finer); cost < actual {
				b, actual = finer, cost
			}
		}
		c.buildPrefix(b)
	}
	c.prefix.assign(&c.codes)
	c.wide = false
	for _, t := range c.tallies {
		bin, rawBits := b.bin(t.lowest)
		symbol := bin - c.firstBin
		length := c.prefix.lengths[symbol]
		c.byBin[t.bin+binsPerSign] = binCode{c.codes[symbol], length, uint8(rawBits)}
		c.wide = c.wide || int(length)+rawBits > bitstream.MaxFieldBits
	}
	return true
}

// buildPrefix adopts b, builds its prefix code, and returns about how many bits that takes with the list.
func (c *codeWriter) buildPrefix(b binning) float32 {
	first, _ := b.bin(c.tallies[0].lowest)
	last, _ := b.bin(c.tallies[len(c.tallies)-1].lowest)
	if last-first >= maxSymbols {
		return math.MaxFloat32
	}
	c.binning, c.firstBin = b, first
	counts, total := c.symbols[:last-first+1], 0
	clear(counts)
	for _, t := range c.tallies {
		bin, rawBits := b.bin(t.lowest)
		counts[bin-first] += uint32(t.count)
		total += rawBits * int(t.count)
	}
	c.prefix.build(counts, &c.tree)
	used := 0
	for symbol, count := range counts {
		total += int(count) * int(c.prefix.lengths[symbol])
		used += int(min(count, 1))
	}
	return float32(total) + tableBits(used, len(counts))
}

func (c *codeWriter) tally(finest binning, low, high int64) {
	c.bins = resized(c.bins, len(c.stored))
	bins := c.bins
	for i, s := range c.stored {
		bin, _ := finest.bin(s)
		bins[i] = int16(bin)
		c.counts[(bin+binsPerSign)&(2*binsPerSign-1)]++
	}
	first, _ := finest.bin(low)
	last, _ := finest.bin(high)
	c.tallies = c.tallies[:0]
	for bin := first; bin <= last; bin++ {
		if count := &c.counts[bin+binsPerSign]; *count > 0 {
			lowest, _ := finest.bounds(bin)
			c.tallies = append(c.tallies, tally{lowest, *count, int32(bin)})
			*count = 0
		}
	}
}

// write writes the numbers from up to to of the list that c was fitted to.
func (c *codeWriter) write(w *bitstream.Writer, from, to int) {
	if c.wide {
		c.writePlainly(w, from, to)
		return
	}
	stored := c.stored[from:to]
	c.fields = resized(c.fields, len(stored))
	fields := c.fields[:len(stored)]
	if c.binned {
		bins := c.bins[from:to][:len(stored)]
		for i, s := range stored {
			b := &c.byBin[(bins[i]+binsPerSign)&(2*binsPerSign-1)]
			raw := uint64(s) & (1<<(b.rawBits&63) - 1)
			fields[i] = bitstream.NewField(raw<<(b.length&63)|uint64(b.code), uint(b.length+b.rawBits))
		}
	} else {
		for i, s := range stored {
			fields[i] = bitstream.NewField(uint64(s), c.width)
		}
	}
	w.Fields(fields)
}

func (c *codeWriter) writePlainly(w *bitstream.Writer, from, to int) {
	for i := from; i < to; i++ {
		width := c.width
		if c.binned {
			b := c.byBin[c.bins[i]+binsPerSign]
			w.Bits(uint64(b.code), uint(b.length))
			width = uint(b.rawBits)
		}
		w.Bits(uint64(c.stored[i])&(1<<width-1), width)
	}
}
