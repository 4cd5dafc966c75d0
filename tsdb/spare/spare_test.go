package spare

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheLastValueOutlivesCollectionsAndIsLentOnce(t *testing.T) {
	var pool Pool[int]
	first, last := pool.Get(), pool.Get()
	pool.Put(first)
	pool.Put(last)
	runtime.GC()
	runtime.GC()
	require.Same(t, last, pool.Get())
	require.NotSame(t, last, pool.Get())
}
