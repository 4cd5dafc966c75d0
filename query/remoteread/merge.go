package remoteread

import (
	"context"
	"iter"
	"slices"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
)

// A cursor is the place in one server's stream.
type cursor struct {
	next func() ([]encoded, error, bool)
	rest []encoded
}

// fill leaves c.rest empty only at the end of the stream.
func (c *cursor) fill() (err error) {
	for more := true; more && err == nil && len(c.rest) == 0; {
		c.rest, err, more = c.next()
	}
	return err
}

// eachMessage visits the messages of all series, in order of labels.
func eachMessage(ctx context.Context, table *regions.Table, q *question, visit func([]byte) error) error {
	if q.Read.Range.IsEmpty() {
		return nil
	}
	streams, err := reader.Streams(ctx, table, rowkey.AllSalts(), q)
	if err != nil {
		return err
	}
	return merge(streams, visit)
}

func merge(streams []iter.Seq2[[]encoded, error], visit func([]byte) error) error {
	var cursors []*cursor
	for _, stream := range streams {
		next, stop := iter.Pull2(stream)
		defer stop()
		cursors = append(cursors, &cursor{next: next})
	}
	for {
		for _, c := range cursors {
			if err := c.fill(); err != nil {
				return err
			}
		}
		if cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return len(c.rest) == 0 }); len(cursors) == 0 {
			return nil
		}
		first := slices.MinFunc(cursors, func(a, b *cursor) int { return a.rest[0].Labels.Compare(b.rest[0].Labels) })
		for _, message := range first.rest[0].Messages {
			if err := visit(message); err != nil {
				return err
			}
		}
		first.rest = first.rest[1:]
	}
}
