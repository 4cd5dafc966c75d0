package control

import (
	"slices"
	"time"

	"github.com/halitedb/halite/tsdb"
)

// A Report says how a query was evaluated.
type Report struct {
	Plan      []string       `json:"plan"`
	Regions   int            `json:"regions"` // summed over the selectors
	Scan      tsdb.ScanStats `json:"scan"`
	Stages    []Stage        `json:"stages"`
	PeakBytes int64          `json:"peakBytes"`
	Thinned   time.Duration  `json:"-"` // the widest interval of the downsampled data that was read
}

// A Stage is the time spent on one kind of work.
type Stage struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

// Explaining reports whether the plan is wanted. If not, AddPlan, AddScan and
// AddStage do nothing, and callers may save themselves the arguments.
func (q *Query) Explaining() bool { return q.request.Explain }

// AddPlan adds a line to the plan.
func (q *Query) AddPlan(line string) {
	q.explain(func(r *Report) { r.Plan = append(r.Plan, line) })
}

// AddScan counts what a selector read in the given number of regions.
func (q *Query) AddScan(regions int, stats tsdb.ScanStats) {
	q.explain(func(r *Report) {
		r.Regions += regions
		r.Scan.Add(stats)
	})
}

// AddStage adds d to the time of the named stage.
func (q *Query) AddStage(name string, d time.Duration) {
	q.explain(func(r *Report) {
		if i := slices.IndexFunc(r.Stages, func(s Stage) bool { return s.Name == name }); i >= 0 {
			r.Stages[i].Seconds += d.Seconds()
		} else {
			r.Stages = append(r.Stages, Stage{name, d.Seconds()})
		}
	})
}

func (q *Query) explain(edit func(*Report)) {
	if q.Explaining() {
		q.report.Lock()
		defer q.report.Unlock()
		edit(&q.report.Report)
	}
}

// NoteThinned records that the query read data downsampled to this interval; 0 notes nothing.
func (q *Query) NoteThinned(interval time.Duration) {
	q.report.Lock()
	defer q.report.Unlock()
	q.report.Thinned = max(q.report.Thinned, interval)
}

// Report returns a copy of what has been recorded so far.
func (q *Query) Report() Report {
	q.report.Lock()
	defer q.report.Unlock()
	r := q.report.Report
	r.Plan, r.Stages = append([]string{}, r.Plan...), append([]Stage{}, r.Stages...)
	r.PeakBytes = q.peak.Load()
	return r
}
