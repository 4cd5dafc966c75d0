package ingest

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/halitedb/halite/ingest/delta"
	"github.com/halitedb/halite/ingest/rules"
	"github.com/halitedb/halite/regions"
)

// Options configure a Sink. Zero values are the defaults.
type Options struct {
	// Rules apply to live writes. The Sink fills in their cache's size, logger and registerer.
	Rules rules.Options
	// OpenTSDBChars are allowed in the names of OpenTSDB besides its usual ones.
	OpenTSDBChars string

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Sink is where every wire format hands in its batches. Its methods return
// once a batch is durable. Whatever went wrong, the sender must keep its
// samples: so every error is an ErrRetry.
type Sink struct {
	// Budget bounds the memory of all formats' requests together.
	Budget *Budget

	rules  *rules.Rules
	deltas *delta.Writer
}

// NewSink returns a Sink whose requests draw on budget. Each of its two caches,
// if it is used, may take half as much again.
func NewSink(budget *Budget, opts Options) (*Sink, error) {
	cacheBytes := budget.decoding.size
	opts.Rules.CacheBytes, opts.Rules.Logger, opts.Rules.Registerer = cacheBytes, opts.Logger, opts.Registerer
	r, err := rules.New(opts.Rules)
	if err != nil {
		return nil, err
	}
	return &Sink{budget, r, delta.NewWriter(cacheBytes)}, nil
}

// Reload reads the write rules again. After an error, the old ones stay in force.
func (s *Sink) Reload() error { return s.rules.Reload() }

// Write stores live samples, to which the write rules apply.
func (s *Sink) Write(ctx context.Context, table *regions.Table, b *regions.Batch) (regions.Written, error) {
	if err := table.Throttled(ctx); err != nil {
		return retryable(regions.Written{}, err)
	}
	return retryable(s.rules.Write(ctx, table, b, store))
}

// WriteDeltas is Write for increments, which are stored as running totals. It follows
// a Write of the same request, which has asked whether the table is throttled.
func (s *Sink) WriteDeltas(ctx context.Context, table *regions.Table, b *regions.Batch) (regions.Written, error) {
	return retryable(s.rules.Write(ctx, table, b, s.deltas.Write))
}

// Store stores a batch as it is, which suits history.
func (s *Sink) Store(ctx context.Context, table *regions.Table, b *regions.Batch) (regions.Written, error) {
	if err := table.Throttled(ctx); err != nil {
		return retryable(regions.Written{}, err)
	}
	return retryable(table.Write(ctx, b))
}

func store(ctx context.Context, table *regions.Table, b *regions.Batch) (regions.Written, error) {
	return table.Write(ctx, b)
}

func retryable(written regions.Written, err error) (regions.Written, error) {
	if err != nil {
		return regions.Written{}, fmt.Errorf("%w: %w", err, ErrRetry)
	}
	return written, nil
}
