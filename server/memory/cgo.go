//go:build cgo

package memory

// With cgo, Pebble allocates its block cache through C.
const blockCacheOnHeap = false
