//go:build !cgo

package memory

// Without cgo, Pebble's block cache is ordinary Go memory.
const blockCacheOnHeap = true
