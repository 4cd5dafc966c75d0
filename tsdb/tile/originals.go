package tile

import (
	"bytes"
	"unsafe"
)

const (
	originalSlotBits = 9
	// maxOriginalValues bounds the memory that finding copies takes.
	maxOriginalValues = 1 << 18
)

// originals remembers the values of a tile's recently coded columns, so that
// their copies can be found. Forgetting one costs only bytes.
type originals struct {
	slots  [1 << originalSlotBits]int32 // positions in list; stale ones are harmless
	list   []original
	values []float64
}

type original struct {
	hash     uint64
	from, to int32
	entry    int32
}

func (o *originals) reset() { o.list, o.values = o.list[:0], o.values[:0] }

func (o *originals) slot(hash uint64) *int32 {
	const golden = 0x9e3779b97f4a7c15
	return &o.slots[(hash^hash>>32)*golden>>(64-originalSlotBits)]
}

func (o *originals) add(hash uint64, values []float64, entry int32) {
	if len(o.values)+len(values) > maxOriginalValues {
		o.reset()
	}
	from := len(o.values)
	o.values = append(o.values, values...)
	*o.slot(hash) = int32(len(o.list))
	o.list = append(o.list, original{hash, int32(from), int32(len(o.values)), entry})
}

func (o *originals) find(hash uint64, values []float64) (entry int32, ok bool) {
	i := int(*o.slot(hash))
	if i >= len(o.list) {
		return 0, false
	}
	found := o.list[i]
	return found.entry, found.hash == hash && sameBits(o.values[found.from:found.to], values)
}

// sameBits compares floats as memory. Most columns are constant, and this is
// all the work that they take, several times quicker than a loop.
func sameBits(a, b []float64) bool { return bytes.Equal(bytesOf(a), bytesOf(b)) }

func bytesOf(values []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 8*len(values)) //nolint:gosec // read-only view of the same memory
}
