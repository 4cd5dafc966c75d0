package rules

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/relabel"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/ingest/replica"
	"github.com/halitedb/halite/tsdb/labelset"
)

// A program is the rules as they were loaded at one time.
type program struct {
	configs []*relabel.Config
	// mask turns the key of a series into that of what it is changed to. It
	// depends on the file alone, so that a reload with no change costs nothing.
	mask  xxh3.Uint128
	cache *cache
}

// An outcome is all that a program makes of a series.
type outcome struct {
	verdict verdict // firstSource for any source
	source  replica.Source
	set     labelset.Set
}

// run appends to dst what becomes of a series' labels.
func (r *Rules) run(p *program, dst []byte, set labelset.Set) (o outcome, err error) {
	sent := set.Labels()
	b := labels.NewBuilder(sent)
	if o.source, err = r.sourceOf(sent); err != nil {
		return o, err
	}
	if o.source.Replica != "" {
		b.Del(r.opts.ReplicaLabel)
	}
	if !relabel.ProcessBuilder(b, p.configs...) {
		return outcome{verdict: dropped, set: dst}, nil
	}
	result := b.Labels()
	if !result.Has(model.MetricNameLabel) {
		return o, fmt.Errorf("the write rules leave series %.300s without a metric name", sent)
	}
	list := make([]labelset.Label, 0, result.Len())
	for name, value := range labelset.FromLabels(result).All() {
		list = append(list, labelset.Label{Name: name, Value: value})
	}
	o.set, err = labelset.Append(dst, list)
	switch {
	case err != nil:
		return o, fmt.Errorf("the write rules make series %.300s invalid: %w", sent, err)
	case o.source.Replica != "":
		o.verdict = firstSource
	case bytes.Equal(o.set[len(dst):], set):
		o.verdict = unchanged
	default:
		o.verdict = changed
	}
	return o, nil
}

// sourceOf returns the zero Source for a series that is not one of a replica.
func (r *Rules) sourceOf(sent labels.Labels) (replica.Source, error) {
	name := sent.Get(r.opts.ReplicaLabel)
	if name == "" {
		return replica.Source{}, nil
	}
	group := sent.MatchLabels(true, r.opts.GroupLabels...)
	if group.IsEmpty() && len(r.opts.GroupLabels) > 0 {
		// Taking all such senders for one group could drop the only copy of a series.
		r.warnings.Do(func() {
			r.opts.Logger.Warn("a series has the replica label but no group label, and is stored as it is",
				"series", fmt.Sprintf("%.300s", sent), "group_labels", r.opts.GroupLabels)
		})
		return replica.Source{}, nil
	}
	source := replica.Source{Group: group.String(), Replica: strings.Clone(name)}
	if len(source.Group)+len(name) > replica.MaxNameBytes {
		return source, fmt.Errorf("the replica and group labels of series %.300s are over the limit of %d bytes", sent, replica.MaxNameBytes)
	}
	return source, nil
}
