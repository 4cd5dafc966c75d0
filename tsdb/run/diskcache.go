package run

import (
	"container/list"
	"hash/crc32"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// mostChunkBytes is enough to hide a request's latency, and a small cache takes less.
	mostChunkBytes = 1 << 20
	leastChunks    = 256
	// sectorBytes is the unit that has a checksum.
	sectorBytes = 8 << 10
)

// A diskCache keeps chunks of runs in the slots of one file, and drops those that
// were used longest ago. What is where is known only in memory, so the file is never
// synced, and nothing that happens to it can change an answer.
type diskCache struct {
	file       vfs.File
	chunkBytes int64
	slots      int64
	logger     *slog.Logger
	warnOnce   sync.Once
	buffers    sync.Pool

	mu struct {
		sync.Mutex
		chunks map[chunkKey]*list.Element
		recent list.List // of *chunk, the last used first
		free   []int64   // slots below used
		used   int64
	}
}

type chunkKey struct {
	run    ID
	number int64
}

type chunk struct {
	chunkKey
	slot, size int64
	checksums  []uint32 // of each sector
}

func newDiskCache(file vfs.File, size int64, logger *slog.Logger) *diskCache {
	c := &diskCache{file: file, chunkBytes: max(1, min(mostChunkBytes, size/leastChunks)/sectorBytes) * sectorBytes, logger: logger}
	c.slots, c.mu.chunks = size/c.chunkBytes, map[chunkKey]*list.Element{}
	c.buffers.New = func() any { return new([]byte) }
	return c
}

// read fills p from an offset in a chunk, if the cache can.
func (c *diskCache) read(key chunkKey, p []byte, offset int64) bool {
	c.mu.Lock()
	element := c.mu.chunks[key]
	if element != nil {
		c.mu.recent.MoveToFront(element)
	}
	c.mu.Unlock()
	if element == nil {
		return false
	}
	ch := element.Value.(*chunk)
	from := offset / sectorBytes * sectorBytes
	to := min(ch.size, (offset+int64(len(p))+sectorBytes-1)/sectorBytes*sectorBytes)
	buffer := c.buffers.Get().(*[]byte)
	defer c.buffers.Put(buffer)
	if int64(cap(*buffer)) < to-from {
		*buffer = make([]byte, to-from)
	}
	sectors := (*buffer)[:to-from]
	n, _ := c.file.ReadAt(sectors, ch.slot*c.chunkBytes+from)
	intact := n == len(sectors)
	for at := int64(0); at < to-from && intact; at += sectorBytes {
		intact = crc32.Checksum(sectors[at:min(to-from, at+sectorBytes)], castagnoli) == ch.checksums[(from+at)/sectorBytes]
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.mu.chunks[key] != element: // its slot may have been given to another meanwhile
		return false
	case !intact:
		c.warn("the cache on disk is damaged, so runs are read from the bucket again")
		c.evict(element)
		return false
	}
	copy(p, sectors[offset-from:])
	return true
}

func (c *diskCache) warn(message string, args ...any) {
	c.warnOnce.Do(func() { c.logger.Warn(message, args...) })
}

// add keeps a chunk, if the disk takes it.
func (c *diskCache) add(key chunkKey, contents []byte) {
	slot, ok := c.takeSlot()
	if !ok {
		return
	}
	ch := &chunk{chunkKey: key, slot: slot, size: int64(len(contents))}
	for at := int64(0); at < ch.size; at += sectorBytes {
		ch.checksums = append(ch.checksums, crc32.Checksum(contents[at:min(ch.size, at+sectorBytes)], castagnoli))
	}
	_, err := c.file.WriteAt(contents, slot*c.chunkBytes)
	if err != nil {
		c.warn("the cache on disk cannot be written, so more is read from the bucket", "err", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil || c.mu.chunks[key] != nil {
		c.mu.free = append(c.mu.free, slot)
		return
	}
	c.mu.chunks[key] = c.mu.recent.PushFront(ch)
}

func (c *diskCache) takeSlot() (slot int64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.mu.free) == 0 {
		switch {
		case c.mu.used < c.slots:
			c.mu.used++
			return c.mu.used - 1, true
		case c.mu.recent.Len() == 0:
			return 0, false
		}
		c.evict(c.mu.recent.Back())
	}
	slot, c.mu.free = c.mu.free[len(c.mu.free)-1], c.mu.free[:len(c.mu.free)-1]
	return slot, true
}

// evict needs c.mu.
func (c *diskCache) evict(element *list.Element) {
	ch := c.mu.recent.Remove(element).(*chunk)
	delete(c.mu.chunks, ch.chunkKey)
	c.mu.free = append(c.mu.free, ch.slot)
}

// forget frees the slots of a run.
func (c *diskCache) forget(f File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for number := int64(0); number*c.chunkBytes < f.Size; number++ {
		if element := c.mu.chunks[chunkKey{f.ID, number}]; element != nil {
			c.evict(element)
		}
	}
}
