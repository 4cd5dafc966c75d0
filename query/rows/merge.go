package rows

import (
	"container/heap"
	"iter"
)

// merged yields the rows of ordered streams in order. A row is valid until the next, and an error comes last.
func merged(streams []iter.Seq2[[]Row, error], o order) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		h := &cursors{order: o}
		for _, stream := range streams {
			next, stop := iter.Pull2(stream)
			defer stop()
			c := &cursor{next: next}
			if err := c.fill(); err != nil {
				yield(nil, err)
				return
			}
			if len(c.rows) > 0 {
				heap.Push(h, c)
			}
		}
		for h.Len() > 0 && yield(&h.list[0].rows[0], nil) {
			c := h.list[0]
			c.rows = c.rows[1:]
			switch err := c.fill(); {
			case err != nil:
				yield(nil, err)
				return
			case len(c.rows) == 0:
				heap.Pop(h)
			default:
				heap.Fix(h, 0)
			}
		}
	}
}

type cursor struct {
	next func() ([]Row, error, bool)
	rows []Row
}

// fill leaves c without rows only at the end of its stream.
func (c *cursor) fill() (err error) {
	for more := true; len(c.rows) == 0 && more && err == nil; {
		c.rows, err, more = c.next()
	}
	return err
}

// cursors is a heap by first row.
type cursors struct {
	order order
	list  []*cursor
}

func (h *cursors) Len() int      { return len(h.list) }
func (h *cursors) Swap(i, j int) { h.list[i], h.list[j] = h.list[j], h.list[i] }
func (h *cursors) Push(c any)    { h.list = append(h.list, c.(*cursor)) }

func (h *cursors) Less(i, j int) bool {
	return h.order.compare(&h.list[i].rows[0].Position, &h.list[j].rows[0].Position) < 0
}

func (h *cursors) Pop() any {
	last := h.list[len(h.list)-1]
	h.list = h.list[:len(h.list)-1]
	return last
}
