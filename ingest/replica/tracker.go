package replica

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
)

// Limits on a table's groups.
const (
	// MaxNameBytes limits the names of a group and its replica together.
	MaxNameBytes = 1024
	// maxGroups are kept in memory. More only cost reads.
	maxGroups = 1 << 14
)

// A Source is one replica of one group.
type Source struct{ Group, Replica string }

// A Claim says that a source has sent samples from one time to another.
type Claim struct {
	Source
	Oldest, Newest int64
}

// A Tracker follows the elections of any number of tables.
type Tracker struct {
	timeout  time.Duration
	now      func() time.Time
	logger   *slog.Logger
	switches prometheus.Counter
}

// NewTracker returns a Tracker that replaces a replica once it has been silent for timeout.
func NewTracker(timeout time.Duration, logger *slog.Logger, registerer prometheus.Registerer) *Tracker {
	return &Tracker{timeout, time.Now, logger, promauto.With(registerer).NewCounter(prometheus.CounterOpts{
		Name: "halite_replica_switches_total",
		Help: "Times that a group's elected replica fell silent and another took its place.",
	})}
}

// views are the elections that this server has heard of, by group.
type views struct {
	mu        sync.RWMutex
	elections map[string]election
}

func (v *views) get(group string) election {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.elections[group]
}

func (v *views) put(group string, e election) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.elections == nil || len(v.elections) > maxGroups {
		v.elections = map[string]election{}
	}
	v.elections[group] = e
}

// Tenures returns the tenure of each claim's source. After an error, the senders should try again.
func (t *Tracker) Tenures(ctx context.Context, table *regions.Table, claims []Claim) ([]Tenure, error) {
	known, tenures := regions.Cached[views](table), make([]Tenure, len(claims))
	b := ballot{Now: t.now().UnixMilli(), TimeoutMillis: t.timeout.Milliseconds()}
	var open []int
	for i, c := range claims {
		c.Newest = min(c.Newest, b.Now) // or one bad timestamp could keep a dead replica elected
		c.Oldest = min(c.Oldest, c.Newest)
		if e := known.get(c.Group); e.settles(c.Replica, c.Newest) && e.knowsOf(c, b.TimeoutMillis) {
			tenures[i] = e.tenureOf(c.Replica)
		} else {
			open, b.Claims = append(open, i), append(b.Claims, c)
		}
	}
	if len(open) == 0 {
		return tenures, nil
	}
	var results []result
	err := registrar.Each(ctx, table, rowkey.Salt(0).Span(), &b, func(r []result) error {
		results = r
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("electing a replica: %w", err)
	}
	for i, r := range results {
		c := b.Claims[i]
		known.put(c.Group, r.Election)
		tenures[open[i]] = r.Election.tenureOf(c.Replica)
		if r.Replaced != "" {
			t.switches.Inc()
			t.logger.Info("switched replicas", "table", table.Name(), "group", c.Group, "from", r.Replaced, "to", c.Replica)
		}
		switch {
		case r.Election.settles(c.Replica, c.Newest):
		case r.Election.isStandby(c.Replica):
			err = fmt.Errorf("replica %.100q of %.300s is ahead of the elected %.100q, and takes over if that stays silent for %v",
				c.Replica, c.Group, r.Election.leader().Replica, t.timeout)
		default:
			err = fmt.Errorf("the samples of the elected replica %.100q of %.300s have a hole, so it waits up to %v for a standby to fill that",
				c.Replica, c.Group, 2*t.timeout)
		}
	}
	return tenures, err
}
