// Package rules applies what an operator has configured for live writes: the
// choice of one replica in each group, and then relabelling.
//
// What the rules do to a series depends on its labels alone, so the verdict is
// cached under the series' key. A series that they change goes on under another
// key, and its new labels are worked out only if storage asks for them.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/zeebo/xxh3"
	"golang.org/x/time/rate"

	"github.com/halitedb/halite/ingest/replica"
)

// DefaultReplicaTimeout suits scrape intervals of up to 15 seconds.
const DefaultReplicaTimeout = 30 * time.Second

// Options configure Rules. The zero value changes nothing.
type Options struct {
	RelabelFile string

	ReplicaLabel   string
	GroupLabels    []string // none makes each table one group
	ReplicaTimeout time.Duration

	CacheBytes int64
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Rules are safe for concurrent use.
type Rules struct {
	opts     Options
	program  atomic.Pointer[program] // nil while there is nothing to do
	replicas *replica.Tracker
	passes   sync.Pool

	reloadMu sync.Mutex
	warnings rate.Sometimes

	loaded               prometheus.Gauge
	byRelabel, byReplica prometheus.Counter
}

// New returns the Rules that opts describe. It fails if their file is bad.
func New(opts Options) (*Rules, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	metrics := promauto.With(opts.Registerer)
	drops := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "halite_write_rules_dropped_samples_total",
		Help: "Samples, histograms and exemplars that were left out by relabelling, or for coming from a standby replica.",
	}, []string{"reason"})
	r := &Rules{
		opts:     opts,
		replicas: replica.NewTracker(cmp.Or(opts.ReplicaTimeout, DefaultReplicaTimeout), opts.Logger, opts.Registerer),
		passes:   sync.Pool{New: func() any { return new(pass) }},
		warnings: rate.Sometimes{Interval: time.Minute},
		loaded: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "halite_write_rules_last_reload_successful",
			Help: "0 if the relabelling file was bad when it was last read, so that older rules are in force; otherwise 1.",
		}),
		byRelabel: drops.WithLabelValues("relabel"),
		byReplica: drops.WithLabelValues("replica"),
	}
	return r, r.Reload()
}

// Reload reads the relabelling file again. After an error, the old rules stay in force.
func (r *Rules) Reload() error {
	r.reloadMu.Lock()
	defer r.reloadMu.Unlock()
	p, err := r.load()
	if err != nil {
		r.loaded.Set(0)
		return fmt.Errorf("relabelling rules in %s: %w", r.opts.RelabelFile, err)
	}
	switch old := r.program.Load(); {
	case len(p.configs) == 0 && r.opts.ReplicaLabel == "":
		r.program.Store(nil)
	case old == nil || old.mask != p.mask:
		r.program.Store(p)
	}
	r.loaded.Set(1)
	if r.opts.RelabelFile != "" {
		r.opts.Logger.Info("read the relabelling rules", "file", r.opts.RelabelFile, "rules", len(p.configs))
	}
	return nil
}

func (r *Rules) load() (_ *program, err error) {
	var text []byte
	if r.opts.RelabelFile != "" {
		if text, err = os.ReadFile(r.opts.RelabelFile); err != nil {
			return nil, err
		}
	}
	// This is what a failed copy leaves, or one that is still going on.
	if old := r.program.Load(); len(text) == 0 && old != nil && len(old.configs) > 0 {
		return nil, errors.New("the file is empty: to have no rules, write []")
	}
	configs, err := parse(text)
	return &program{configs, xxh3.Hash128(text), newCache(r.opts.CacheBytes)}, err
}
