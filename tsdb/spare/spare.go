// Package spare keeps large working memory from one query to the next.
package spare

import (
	"sync"
	"sync/atomic"
)

// A Pool is a sync.Pool that holds on to the value last put.
//
// A sync.Pool keeps that value for one thread alone, and drops it after two
// collections. On a quiet server most queries would then start on fresh pages,
// whose faults take longer than a small query does. The zero Pool is ready for use.
type Pool[T any] struct {
	last atomic.Pointer[T]
	rest sync.Pool
}

// Get returns a value that was put, or else a new zero one.
func (p *Pool[T]) Get() *T {
	if v := p.last.Swap(nil); v != nil {
		return v
	}
	if v, ok := p.rest.Get().(*T); ok {
		return v
	}
	return new(T)
}

// Put ends the caller's use of v.
func (p *Pool[T]) Put(v *T) {
	if before := p.last.Swap(v); before != nil {
		p.rest.Put(before)
	}
}
