package fragment

import (
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser/posrange"
	"github.com/prometheus/prometheus/schema"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Fragment is an expression that each region can evaluate on its own series.
type Fragment struct {
	Matchers tsdb.Matchers
	Position posrange.PositionRange // of the selector, for notes
	// Stages apply to each series in turn. The first is the Call that reads its samples.
	Stages []kernel.Stage
	// Aggregation is nil, or one for which Reduces is true.
	Aggregation *frame.Aggregation
	DelayNames  bool // as in frame.Env
	// Ordered asks for groups in Prometheus' order, that of their first series.
	// It costs a look at the labels of every series.
	Ordered bool
}

// Reduces reports whether regions can evaluate parts of an aggregation.
func Reduces(a *frame.Aggregation) bool { return a.Ranks() || kernel.Accumulates(a.Op) }

// A Partial is a Fragment's result for some of the series.
type Partial struct {
	Series []Series // all of them, by labels; or the candidates for topk and bottomk
	Groups []*Group // of any other aggregation
	Doubts []Doubt
	Claims []Claim
}

// A Series has a number that orders it among all series of the query.
type Series struct {
	Number uint64
	frame.Series
}

// A Group is the state of an aggregation for one label set.
type Group struct {
	Labels labels.Labels
	First  labels.Labels // the least of its series, if the Fragment is Ordered
	*kernel.Accumulator
}

// A Doubt says that a stage took a metric for a counter whose name does not look like one.
type Doubt struct {
	Stage  int
	Metric string
}

// A Claim says at which steps a series had results when it lost its name. Two
// series that differ only in name must never have results at once, and after
// aggregation it is too late to tell. Claims are made only where that can happen.
type Claim struct {
	Key      uint64 // a hash of the other labels
	From, To int
}

// Request returns what f reads.
func (f *Fragment) Request() tsdb.Request {
	source := f.Stages[0].Call
	return tsdb.Request{
		Family: sample.Samples, Matchers: f.Matchers, Range: source.Span(),
		Latest: source.IsInstant() && source.Grid.Steps == 1,
	}
}

// Grid returns the steps of f's result.
func (f *Fragment) Grid() (grid kernel.Grid) {
	for _, stage := range f.Stages {
		if stage.Call != nil {
			grid = stage.Call.Grid
		}
	}
	return grid
}

// Work estimates the samples that f reads or computes, given the size of its selection.
func (f *Fragment) Work(series int, samples int64) float64 {
	source := f.Stages[0].Call
	work := max(float64(samples)*float64(source.Passes()), float64(series)*float64(source.Grid.Steps))
	for _, stage := range f.Stages[1:] {
		work = max(work, stage.Work(series))
	}
	return work
}

// Up to these sizes, it is cheap to see series in Prometheus' order.
const (
	maxOrderedSeries = 1 << 12
	maxOrderedPoints = 1 << 21
)

// Fit adapts f to the number of series that it selects. Which of equal series
// Prometheus' topk picks depends on their order. A small selection is therefore
// put in that order and ranked in the merge, and a large one in the regions.
func (f *Fragment) Fit(series int) {
	f.Ordered = f.Ordered && series <= maxOrderedSeries
	if a := f.Aggregation; a != nil && a.Ranks() {
		fitted := *a
		fitted.AnyOrder = series > maxOrderedSeries || series*f.Grid().Steps > maxOrderedPoints
		f.Aggregation = &fitted
	}
}

// keepsAll reports whether every series leaves the regions.
func (f *Fragment) keepsAll() bool {
	return f.Aggregation == nil || f.Aggregation.Ranks() && !f.Aggregation.AnyOrder
}

// nameLoss returns the stage at which series lose their name, or -1.
func (f *Fragment) nameLoss() int {
	if f.DelayNames {
		return -1
	}
	return slices.IndexFunc(f.Stages, kernel.Stage.DropsName)
}

// resultLabels returns which of a series' stored labels its results have.
func (f *Fragment) resultLabels() frame.Grouping {
	if f.nameLoss() >= 0 {
		return frame.NewGrouping(nil, true)
	}
	return frame.Grouping{Without: true}
}

// groupLabels returns which of a series' stored labels decide its group.
func (f *Fragment) groupLabels() frame.Grouping {
	g := f.Aggregation.Grouping
	if !g.Without && f.nameLoss() >= 0 {
		g.Names = slices.DeleteFunc(slices.Clone(g.Names), schema.IsMetadataLabel)
	}
	return g
}
