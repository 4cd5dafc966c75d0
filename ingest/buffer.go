package ingest

import (
	"math/bits"
	"sync"
)

// Buffers are pooled by powers of two, so that a small request never holds a
// large one's memory. Those over the last class are left to the collector.
const (
	firstClass = 12 // 4 KiB
	lastClass  = 23 // 8 MiB, vmagent's largest block
)

var pools [lastClass + 1]sync.Pool

// A Buffer is memory on loan from a Budget.
type Buffer struct {
	Bytes []byte // valid until Release; its first contents are arbitrary

	whole   []byte
	account account
	charge  int64
}

func classOf(size int) int { return max(firstClass, bits.Len(uint(max(size, 1)-1))) }

// newBuffer returns size bytes, for which charge has been taken from an account.
func newBuffer(size int, from account, charge int64) *Buffer {
	var b *Buffer
	if class := classOf(size); class > lastClass {
		b = &Buffer{whole: make([]byte, size)}
	} else if b, _ = pools[class].Get().(*Buffer); b == nil {
		b = &Buffer{whole: make([]byte, 1<<class)}
	}
	b.Bytes, b.account, b.charge = b.whole[:size], from, charge
	return b
}

// Release ends the loan.
func (b *Buffer) Release() {
	b.account.release(b.charge)
	b.Bytes, b.account = nil, account{}
	if class := classOf(len(b.whole)); class <= lastClass {
		pools[class].Put(b)
	}
}
