package opentsdb

import (
	"cmp"
	"errors"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// maxFailures is how many failures of one batch are explained. All are counted.
const maxFailures = 10_000

// A span is a part of a batch's text.
type span struct{ from, to int32 }

// A failure says why the point in a span was not stored. The span is empty if it is unknown.
type failure struct {
	span
	err error
}

// A batch is the points of some text, each an entry of its own.
type batch struct {
	regions.Batch
	text   []byte
	isJSON bool
	points []span

	labeler Labeler
	refused []int // entries, as the write reports them

	failed   int
	failures []failure
}

func (b *batch) reset(text []byte, isJSON bool) {
	b.Reset()
	clear(b.failures)
	b.text, b.isJSON, b.points, b.Labels = text, isJSON, b.points[:0], b
	b.failed, b.failures = 0, b.failures[:0]
	b.OnRefused = func(entry int) { b.refused = append(b.refused, entry) }
}

func (b *batch) textOf(s span) []byte { return b.text[s.from:s.to] }

func (b *batch) add(source span, key xxh3.Uint128, s *sample.Sample) {
	n, c := int32(len(b.points)), &b.Samples
	b.points = append(b.points, source)
	b.Series = append(b.Series, regions.Series{Key: key, From: n, To: n + 1})
	c.Times, c.Values, c.Kinds, c.Ints = append(c.Times, s.Time), append(c.Values, s.Value), append(c.Kinds, s.Kind), append(c.Ints, s.Int)
}

func (b *batch) fail(source span, err error) {
	if b.failed++; len(b.failures) < maxFailures {
		b.failures = append(b.failures, failure{source, err})
	}
}

// AppendSet implements regions.LabelSource. It parses a point again, which is
// cheaper than keeping its parts for the few that need it.
func (b *batch) AppendSet(dst []byte, entry int) (labelset.Set, error) {
	source := b.textOf(b.points[entry])
	if b.isJSON {
		p := parsePoint(source)
		return b.labeler.appendJSON(dst, &p)
	}
	var line Line
	line.split(source)
	return b.labeler.AppendSet(dst, line.Metric, line.Tags)
}

var errLimit = errors.New("a limit of the table or the server refused a point")

// explain turns the refusals of a write into failures, and puts all in the order of the text.
func (b *batch) explain(table *regions.Table, written regions.Written) {
	if written.Refused == 0 {
		return
	}
	slices.Sort(b.refused)
	b.refused = slices.Compact(b.refused)
	check, unexplained := table.SeriesCheck(), []span(nil)
	for _, entry := range b.refused {
		set, err := b.AppendSet(nil, entry)
		if err == nil {
			err = check.Refusal(sample.Samples, set, b.Samples.Times[entry:entry+1])
		}
		if err == nil {
			unexplained = append(unexplained, b.points[entry])
		} else {
			b.fail(b.points[entry], err)
		}
	}
	unexplained = append(unexplained, make([]span, max(0, written.Refused-len(b.refused)))...)
	cause := errLimit
	if len(unexplained) == written.Refused { // else the write's cause may be one of those explained
		cause = written.Cause
	}
	for _, source := range unexplained {
		b.fail(source, cause)
	}
	slices.SortStableFunc(b.failures, func(a, b failure) int { return cmp.Compare(a.from, b.from) })
}
