package ingest

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/halitedb/halite/regions"
)

// Options configure a Sink. Zero values are the defaults.
type Options struct {
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Sink is where every wire format hands in its batches.
type Sink struct {
	// Budget bounds the memory of all formats' requests together.
	Budget *Budget
}

// NewSink returns a Sink whose requests draw on budget.
func NewSink(budget *Budget, _ Options) (*Sink, error) { return &Sink{budget}, nil }

// Write is Store for live samples, to which the write rules apply.
func (s *Sink) Write(ctx context.Context, table *regions.Table, b *regions.Batch) (regions.Written, error) {
	return s.Store(ctx, table, b)
}

// Store stores a batch as it is, and returns once it is durable. Whatever went
// wrong, the sender must keep its samples: so every error is an ErrRetry.
func (s *Sink) Store(ctx context.Context, table *regions.Table, b *regions.Batch) (regions.Written, error) {
	written, err := table.Write(ctx, b)
	if err != nil {
		return regions.Written{}, fmt.Errorf("%w: %w", err, ErrRetry)
	}
	return written, nil
}
