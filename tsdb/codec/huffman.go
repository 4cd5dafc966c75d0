package codec

import (
	"math/bits"
	"slices"

	"github.com/halitedb/halite/tsdb/codec/bitstream"
)

const (
	maxSymbols  = 256
	maxCodeBits = 10
)

// A prefixCode is a canonical Huffman code. It is always complete, so every
// string of bits decodes and its description needs no count of symbols.
type prefixCode struct {
	symbols int
	longest int
	lengths [maxSymbols]uint8 // 0 for a symbol that is not used
}

// A huffmanTree is the working memory of prefixCode.build.
type huffmanTree struct {
	leaves  [maxSymbols]uint64 // count<<8 | symbol
	weights [2 * maxSymbols]uint32
	parents [2 * maxSymbols]uint16
	depths  [2 * maxSymbols]uint8
}

// build makes c a code for counts, of which the first and last are not zero.
func (c *prefixCode) build(counts []uint32, t *huffmanTree) {
	leaves := t.leaves[:0]
	for symbol, count := range counts {
		if count > 0 {
			leaves = append(leaves, uint64(count)<<8|uint64(symbol))
		}
	}
	slices.Sort(leaves)
	// Treating rare symbols as more common than they are flattens the tree.
	for floor := uint32(1); ; floor += floor/2 + 1 {
		if c.longest = t.grow(leaves, floor); c.longest <= maxCodeBits {
			break
		}
	}
	c.symbols = len(counts)
	clear(c.lengths[:c.symbols])
	for i, leaf := range leaves {
		c.lengths[uint8(leaf)] = t.depths[i]
	}
}

// grow builds the tree of the sorted leaves and returns its depth.
func (t *huffmanTree) grow(leaves []uint64, floor uint32) int {
	n := len(leaves)
	for i, leaf := range leaves {
		t.weights[i] = max(uint32(leaf>>8), floor)
	}
	// Inner nodes are made in order of weight, so two queues replace a heap.
	leaf, inner, root := 0, n, 2*n-2
	for node := n; node <= root; node++ {
		t.weights[node] = 0
		for range 2 {
			child := inner
			if leaf < n && (inner == node || t.weights[leaf] <= t.weights[inner]) {
				child = leaf
				leaf++
			} else {
				inner++
			}
			t.weights[node] += t.weights[child]
			t.parents[child] = uint16(node)
		}
	}
	t.depths[root] = 0
	for node := root - 1; node >= 0; node-- {
		t.depths[node] = t.depths[t.parents[node]] + 1
	}
	return int(t.depths[0])
}

// assign fills in each used symbol's code, first bit lowest.
func (c *prefixCode) assign(codes *[maxSymbols]uint16) {
	var next [16]uint16 // by length, aligned to the top bit
	for _, length := range c.lengths[:c.symbols] {
		next[length&15]++
	}
	start := uint16(0)
	for length := 1; length <= c.longest; length++ {
		start, next[length] = start+next[length]<<(16-length), start
	}
	for symbol, length := range c.lengths[:c.symbols] {
		codes[symbol] = bits.Reverse16(next[length&15])
		next[length&15] += 1 << (16 - length)
	}
}

// write describes c. Unused symbols lie among the rarest, so they are given the next length.
func (c *prefixCode) write(w *bitstream.Writer) {
	w.Bits(uint64(c.longest), 4)
	previous := c.longest
	for _, stored := range c.lengths[:c.symbols] {
		length := int(stored)
		if length == 0 {
			length = c.longest + 1
		}
		w.Small(int(bitstream.Zigzag(int64(length - previous))))
		previous = length
	}
}

func (c *prefixCode) read(r *bitstream.Reader) {
	c.symbols, c.longest = 0, int(r.Bits(4))
	length, room := c.longest, 1<<c.longest
	for room > 0 && c.symbols < maxSymbols {
		length += int(bitstream.Unzigzag(uint64(r.Small(2 * maxCodeBits))))
		if length < 1 || length > c.longest+1 {
			break
		}
		c.lengths[c.symbols] = 0
		if length <= c.longest {
			c.lengths[c.symbols] = uint8(length)
			room -= 1 << (c.longest - length)
		}
		c.symbols++
	}
	if room != 0 || c.longest > maxCodeBits {
		r.Fail()
	}
}
