package codec

import (
	"math"
	"math/bits"
)

// A binning cuts the integers into aligned ranges whose sizes grow with their
// distance from zero. Bin b ≥ 0 holds numbers ≥ 0, and bin -1-b is its mirror.
type binning struct {
	lowBits  int // no bin is smaller than 2^lowBits
	fineBits int // each doubling of magnitude is cut into 2^fineBits bins
}

const (
	maxFineBits = 3
	maxLowBits  = 62
	binsPerSign = 64 << maxFineBits // more than any binning has
)

// bin returns the bin of v and the number of raw bits that tell its members apart.
func (b binning) bin(v int64) (bin, rawBits int) {
	sign := v >> 63
	magnitude := uint64(v ^ sign)
	rawBits = max(b.lowBits, bits.Len64(magnitude|1)-b.fineBits-1)
	bin = (rawBits-b.lowBits)<<(b.fineBits&3) + int(magnitude>>(rawBits&63))
	return bin ^ int(sign), rawBits
}

// bounds returns the lowest member of a bin, and its raw bits.
func (b binning) bounds(bin int) (lowest int64, rawBits int) {
	index := max(bin, -1-bin)
	doublings := max(0, index>>(b.fineBits&3)-1)
	rawBits = b.lowBits + doublings
	top := int64(index - doublings<<(b.fineBits&3))
	if bin < 0 {
		top = ^top
	}
	return top << (rawBits & 63), rawBits
}

// A tally says how many numbers fell in one bin of the finest binning tried.
// Every coarser binning keeps them together, so lowest can stand for them all.
type tally struct {
	lowest int64
	count  int32
	bin    int32
}

// cost estimates the bits that the n tallied numbers and their code table take.
func (b binning) cost(tallies []tally, n int) float32 {
	first, _ := b.bin(tallies[0].lowest)
	total, raw, used := timesLog2(n), 0, 1
	current, count, largest := first, 0, 0
	for _, t := range tallies {
		bin, rawBits := b.bin(t.lowest)
		if bin != current {
			total -= timesLog2(count)
			current, count, used = bin, 0, used+1
		}
		count += int(t.count)
		largest = max(largest, count)
		raw += rawBits * int(t.count)
	}
	if used == 1 || current-first >= maxSymbols {
		return math.MaxFloat32
	}
	total += float32(raw) - timesLog2(count) + tableBits(used, current-first+1)
	if 2*largest > n {
		// No code is shorter than one bit, however common its bin.
		total += float32(n) - (timesLog2(n) - timesLog2(largest) - timesLog2(n-largest))
	}
	return total
}

// tableBits estimates the size of a code table that spans some bins and uses some of them.
func tableBits(used, spanned int) float32 { return 12 + 1.5*float32(used) + 1.1*float32(spanned) }

// chooseBinning returns a cheap binning with at most maxFine fine bits, and its cost.
func chooseBinning(tallies []tally, n, maxFine int) (best binning, bestCost float32) {
	best = binning{lowBits: flatBits(tallies, n)}
	bestCost = best.cost(tallies, n)
	improves := func(b binning) bool {
		if b.lowBits < 0 || b.lowBits > maxLowBits || b.fineBits > maxFine {
			return false
		}
		cost := b.cost(tallies, n)
		if cost >= bestCost {
			return false
		}
		best, bestCost = b, cost
		return true
	}
	if n <= shortColumn {
		return best, bestCost
	}
	for {
		b := best
		if !improves(binning{b.lowBits - 1, b.fineBits}) && !improves(binning{b.lowBits + 1, b.fineBits}) &&
			!improves(binning{b.lowBits, b.fineBits + 1}) && !improves(binning{b.lowBits - 1, b.fineBits + 1}) &&
			(b.lowBits < 2 || !improves(binning{0, b.fineBits})) {
			return best, bestCost
		}
	}
}

// flatBits guesses how many low bits are mere noise: those of the smallest fifth of the numbers.
func flatBits(tallies []tally, n int) int {
	var byLength [65]int32
	for _, t := range tallies {
		byLength[bits.Len64(uint64(t.lowest^t.lowest>>63))] += t.count
	}
	length := 0
	for seen := byLength[0]; 5*int(seen) < n; seen += byLength[length] {
		length++
	}
	return max(0, length-1)
}

// timesLog2 returns n × log2(n).
func timesLog2(n int) float32 {
	if n < len(log2Table) {
		return float32(n) * log2Table[n]
	}
	shift := bits.Len(uint(n / len(log2Table)))
	return float32(n) * (log2Table[n>>shift] + float32(shift))
}

var log2Table = func() (table [2048]float32) {
	for n := 1; n < len(table); n++ {
		table[n] = float32(math.Log2(float64(n)))
	}
	return table
}()
