package promapi

import (
	"io"
	"strings"
	"time"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/remoteread"
)

func remoteRead(c *call) (reply, error) {
	request, err := remoteread.Parse(c.body)
	if err != nil {
		return reply{}, failure.Invalid.Wrap(err)
	}
	selectors, within := request.Selectors(), request.Range()
	description := control.Request{Kind: "read", Text: strings.Join(selectors, " or ")}
	if !within.IsEmpty() {
		description.Start, description.End = time.UnixMilli(within.Min).UTC(), time.UnixMilli(within.Max).UTC()
	}
	if err := c.start(description, selectors...); err != nil {
		return reply{}, err
	}
	reads, err := request.Reads()
	if err != nil {
		return reply{}, failure.Invalid.Wrap(err)
	}
	if request.Streamed {
		return reply{
			header: map[string]string{"Content-Type": remoteread.StreamedType},
			write:  func(w io.Writer) error { return remoteread.Stream(c.ctx, c.table, reads, w) },
		}, nil
	}
	pieces, err := remoteread.Sample(c.ctx, c.table, reads)
	return reply{
		header: map[string]string{"Content-Type": remoteread.SampledType, "Content-Encoding": "snappy"},
		write: func(w io.Writer) (err error) {
			c.query.Evaluated()
			for i := 0; i < len(pieces) && err == nil; i++ {
				_, err = w.Write(pieces[i])
			}
			return err
		},
	}, err
}
