package promapi

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/halitedb/halite/query/cardinality"
	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// defaultHead is about as far back as a Prometheus' head reaches.
	defaultHead   = 2 * time.Hour
	defaultOffset = 24 * time.Hour
	defaultTop    = 10
	maxTop        = 10_000
)

func tsdbStatus(c *call) (reply, error) {
	p := &c.params
	end := p.optionalTime("end", c.api.opts.Now())
	start := p.optionalTime("start", end.Add(-defaultHead))
	p.checkEvaluable("start", start)
	p.checkEvaluable("end", end)
	if end.Before(start) {
		p.refuse(errors.New("end timestamp must not be before start timestamp"))
	}
	offset, err := parseDuration(cmp.Or(p.text("offset"), defaultOffset.String()))
	p.check("offset", err)
	top := cmp.Or(p.limit(), defaultTop)
	if top > maxTop {
		p.check("limit", fmt.Errorf("limit must not exceed %d", maxTop))
	}
	match := p.form["match[]"]
	text := strings.Join(match, " or ")
	if p.check("match[]", checkLength(len(text))); p.err != nil {
		return reply{}, p.err
	}
	if err := c.start(control.Request{Kind: "status_tsdb", Text: text, Start: start, End: end}, match...); err != nil {
		return reply{}, err
	}
	q := cardinality.Question{Range: sample.Range{Min: start.UnixMilli(), Max: end.UnixMilli()}, Offset: offset}
	if q.Selectors, err = parseSelectors(c.api.parser, match); err != nil {
		return reply{}, invalidParam("match[]", err)
	}
	report, err := q.Report(c.ctx, c.table, top)
	if err != nil {
		return reply{}, err
	}
	return jsonReply(report)
}
