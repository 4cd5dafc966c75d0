package promapi

import (
	"errors"
	"strconv"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/regions/metadata"
)

// metadataLimit reads one of the two limits of metadata, where any below 1 is none.
func (p *params) metadataLimit(name string) int {
	text := p.text(name)
	limit, err := strconv.Atoi(text)
	if text != "" && err != nil {
		p.refuse(errors.New(name + " must be a number"))
	}
	return limit
}

func listMetadata(c *call) (reply, error) {
	p := &c.params
	limit, perMetric, metric := p.metadataLimit("limit"), p.metadataLimit("limit_per_metric"), p.text("metric")
	if p.err != nil {
		return reply{}, p.err
	}
	if err := c.start(control.Request{Kind: "metadata", Text: metric}); err != nil {
		return reply{}, err
	}
	entries, err := metadata.Read(c.ctx, c.table, metric)
	if err != nil {
		return reply{}, fragment.StorageError(err)
	}
	if err := c.query.Reserve(4 * stringBytes * int64(len(entries))); err != nil {
		return reply{}, err
	}
	return reply{data: func(e *promjson.Encoder) {
		e.Raw("{")
		for i := 0; len(entries) > 0 && (i < limit || limit < 1) && e.Element(i); i++ {
			entries = encodeMetric(e, entries, perMetric)
		}
		e.Raw("}")
	}}, nil
}

// encodeMetric writes the entries of the first metric, and returns the others.
func encodeMetric(e *promjson.Encoder, entries []metadata.Entry, limit int) []metadata.Entry {
	e.String(entries[0].Metric)
	e.Raw(":[")
	n := 0
	for ; n < len(entries) && entries[n].Metric == entries[0].Metric; n++ {
		if (n < limit || limit < 1) && e.Element(n) {
			e.Raw(`{"type":`)
			e.String(string(entries[n].Type))
			e.Raw(`,"help":`)
			e.String(entries[n].Help)
			e.Raw(`,"unit":`)
			e.String(entries[n].Unit)
			e.Raw("}")
		}
	}
	e.Raw("]")
	return entries[n:]
}
