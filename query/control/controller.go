package control

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/halitedb/halite/regions"
)

// Defaults for the zero values of Options.
const (
	DefaultMemory    = 1 << 30
	DefaultTimeout   = 2 * time.Minute
	DefaultSlowQuery = 5 * time.Second
)

// slowKept is how many finished slow queries are remembered.
const slowKept = 50

// Options are the limits of a Controller. Zero values are the defaults.
type Options struct {
	Memory      int64         // bytes for all queries together
	QueryMemory int64         // bytes for one query; three quarters of Memory by default, and at most seven eighths
	Timeout     time.Duration // from arrival to the last byte of the reply
	SlowQuery   time.Duration // queries that take as long are logged
	Concurrency int           // small queries at once; eight for each core by default
	Logger      *slog.Logger
	Registerer  prometheus.Registerer
}

func (o Options) withDefaults() Options {
	o.Memory = cmp.Or(o.Memory, DefaultMemory)
	o.QueryMemory = min(cmp.Or(o.QueryMemory, o.Memory/4*3), o.bigMemory())
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	o.SlowQuery = cmp.Or(o.SlowQuery, DefaultSlowQuery)
	o.Concurrency = cmp.Or(o.Concurrency, 8*regions.Cores())
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o
}

// A Controller admits and watches queries. It is safe for concurrent use.
type Controller struct {
	opts     Options
	lanes    [numSizes]lane
	reserved atomic.Int64 // bytes, over all queries
	metrics  *metrics
	limitsOf func(table string) regions.Limits
	spend    func(table string, lasted time.Duration) (rest time.Duration)

	mu struct {
		sync.Mutex
		lastID  uint64
		running map[uint64]*Query
		tenants map[string]*tenant // the tables that have queries
		slow    []Info             // oldest first
	}
}

// New returns a Controller with the given limits.
func New(opts Options) *Controller {
	c := &Controller{opts: opts.withDefaults()}
	c.mu.running, c.mu.tenants = map[uint64]*Query{}, map[string]*tenant{}
	c.limitsOf = func(string) regions.Limits { return regions.Limits{} }
	c.spend = func(string, time.Duration) time.Duration { return 0 }
	c.lanes[small].slots = c.opts.Concurrency
	c.lanes[medium].slots = max(1, c.opts.Concurrency/4)
	c.lanes[large].slots = max(1, c.opts.Concurrency/8)
	for s := range c.lanes {
		c.lanes[s].spare = max(1, c.lanes[s].slots/4)
	}
	// A kill that reaches another server, or this one after a restart, must find no query of that id.
	c.mu.lastID = rand.Uint64N(1e6) * 1e6
	c.metrics = newMetrics(c)
	return c
}

// Options returns the limits in force, with the defaults filled in.
func (c *Controller) Options() Options { return c.opts }

// A Request describes a query to the Controller.
type Request struct {
	Kind    string // the endpoint; it becomes a metric label
	Table   string
	Client  string
	Text    string // the expression or the selectors
	Bytes   int64  // that the request holds already, which count even while it waits
	Start   time.Time
	End     time.Time
	Step    time.Duration
	Timeout time.Duration // shortens the Controller's if positive
	Explain bool          // keep the plan
	// NoTimeout is for a stream that lasts as long as its reader likes. It can still be killed.
	NoTimeout bool
	// Forwarded marks the part of another server's query. It has had its turn there,
	// and takes none here: two servers' queries could else wait for each other.
	Forwarded bool
}

const century = 100 * 365 * 24 * time.Hour

// Start registers a query and waits for its turn. The context that it returns
// carries the Query, and ends at the timeout or when the query is stopped.
// Unless there is an error, the caller must call Finish.
func (c *Controller) Start(ctx context.Context, req Request) (context.Context, *Query, error) {
	if req.Timeout <= 0 || req.Timeout > c.opts.Timeout {
		req.Timeout = c.opts.Timeout
	}
	if req.NoTimeout || req.Forwarded { // the latter's context has the deadline of the whole query
		req.Timeout = century
	}
	q := &Query{controller: c, request: req, arrived: time.Now(), finished: make(chan struct{})}
	ctx, q.stopTimer = context.WithDeadlineCause(ctx, q.arrived.Add(req.Timeout), TimeoutError(req.Timeout))
	ctx, q.stop = context.WithCancelCause(ctx)
	q.ctx = context.WithValue(ctx, contextKey{}, q)

	q.limits = c.limitsOf(req.Table)

	c.mu.Lock()
	q.tenant = c.joinLocked(req.Table)
	c.mu.lastID++
	q.id = c.mu.lastID
	c.mu.running[q.id] = q
	c.mu.Unlock()

	err := q.Reserve(req.Bytes)
	if err == nil {
		q.rest(c.spend(req.Table, 0))
		err = q.moveTo(small)
	}
	if err != nil {
		q.Finish(err)
		return nil, nil, err
	}
	return q.ctx, q, nil
}

// Finish ends q with the given outcome and frees all that it holds. Every
// goroutine that worked for q must have returned.
func (q *Query) Finish(err error) {
	c := q.controller
	q.settle()
	q.leaveLane()
	q.stop(nil)
	q.stopTimer()
	q.Release(q.reserved.Load())

	c.mu.Lock()
	delete(c.mu.running, q.id)
	c.partLocked(q.request.Table)
	c.mu.Unlock()
	close(q.finished)

	took := time.Since(q.arrived)
	c.metrics.observe(q.request.Kind, err, took)
	if took >= c.opts.SlowQuery {
		c.recordSlow(q, err)
	}
}

func (c *Controller) recordSlow(q *Query, err error) {
	info := q.info()
	info.State = outcome(err)
	c.metrics.slow.Inc()
	c.opts.Logger.Warn("slow query", "kind", info.Kind, "table", info.Table, "query", info.Query,
		"start", info.Start, "end", info.End, "step", q.request.Step, "client", info.Client,
		"seconds", info.Seconds, "peak_bytes", info.PeakBytes, "outcome", info.State)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mu.slow = append(c.mu.slow, info); len(c.mu.slow) > slowKept {
		c.mu.slow = forgetOne(c.mu.slow)
	}
}

// forgetOne removes the oldest query of the table that has the most.
func forgetOne(list []Info) []Info {
	counts, most := map[string]int{}, 0
	for _, info := range list {
		counts[info.Table]++
		most = max(most, counts[info.Table])
	}
	i := slices.IndexFunc(list, func(info Info) bool { return counts[info.Table] == most })
	return slices.Delete(list, i, i+1)
}

// Info describes a query that is running or was slow.
type Info struct {
	ID          uint64    `json:"id"`
	Kind        string    `json:"kind"`
	Table       string    `json:"table"`
	Client      string    `json:"client"`
	Query       string    `json:"query"`
	Start       string    `json:"start,omitempty"`
	End         string    `json:"end,omitempty"`
	StepSeconds float64   `json:"stepSeconds,omitempty"`
	Arrived     time.Time `json:"arrived"`
	Seconds     float64   `json:"seconds"`
	State       string    `json:"state"` // queued, running or sending; once finished, the outcome
	Bytes       int64     `json:"bytes"`
	PeakBytes   int64     `json:"peakBytes"`
}

func (q *Query) info() Info {
	const maxText = 4096
	r := q.request
	return Info{
		ID: q.id, Kind: r.Kind, Table: r.Table, Client: r.Client, Query: fmt.Sprintf("%.*s", maxText, r.Text),
		Start: formatTime(r.Start), End: formatTime(r.End), StepSeconds: r.Step.Seconds(),
		Arrived: q.arrived, Seconds: time.Since(q.arrived).Seconds(), State: state(q.state.Load()).String(),
		Bytes: q.reserved.Load(), PeakBytes: q.peak.Load(),
	}
}

// formatTime leaves out a time that is unset or stands for an open end.
func formatTime(t time.Time) string {
	if t.Year() <= 1 || t.Year() > 9999 {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// List returns a table's unfinished queries, oldest first, and its recent slow
// ones, newest first.
func (c *Controller) List(table string) (running, slow []Info) {
	running, slow = []Info{}, []Info{}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, q := range c.mu.running {
		if q.request.Table == table {
			running = append(running, q.info())
		}
	}
	slices.SortFunc(running, func(a, b Info) int { return cmp.Compare(a.ID, b.ID) })
	for _, info := range slices.Backward(c.mu.slow) {
		if info.Table == table {
			slow = append(slow, info)
		}
	}
	return running, slow
}

// Kill stops a table's query with ErrKilled, and reports whether it was running.
func (c *Controller) Kill(table string, id uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	q, ok := c.mu.running[id]
	if !ok || q.request.Table != table {
		return false
	}
	q.stop(ErrKilled)
	return true
}

// Close stops the unfinished queries with ErrClosed and waits for them. The
// caller must have stopped starting new ones.
func (c *Controller) Close() {
	var stopped []*Query
	c.mu.Lock()
	for _, q := range c.mu.running {
		q.stop(ErrClosed)
		stopped = append(stopped, q)
	}
	c.mu.Unlock()
	for _, q := range stopped {
		<-q.finished
	}
}
