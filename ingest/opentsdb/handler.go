package opentsdb

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/regions"
)

// A batch that has grown past this is dropped, so that the pool does not pin its memory.
const maxPooledPoints = 1 << 16

// Options configure a Handler.
type Options struct {
	Alphabet   protocol.Alphabet
	Version    string // Halite's
	Logger     *slog.Logger
	Registerer prometheus.Registerer // may be nil
}

// A Handler serves OpenTSDB's writers, for any number of tables.
type Handler struct {
	opts    Options
	sink    *ingest.Sink
	host    string
	batches sync.Pool
	tallies sync.Map // a *tally for each table's id

	warnings        rate.Sometimes
	stored, refused prometheus.Counter
}

// NewHandler returns a Handler that writes to sink.
func NewHandler(sink *ingest.Sink, opts Options) *Handler {
	points := promauto.With(opts.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "halite_opentsdb_points_total",
		Help: "Points received as OpenTSDB's lines or by /api/put, by whether they were stored or refused.",
	}, []string{"outcome"})
	host, _ := os.Hostname()
	return &Handler{
		opts: opts, sink: sink, host: cmp.Or(host, "localhost"),
		batches:  sync.Pool{New: func() any { return &batch{labeler: Labeler{Alphabet: opts.Alphabet}} }},
		warnings: rate.Sometimes{Interval: 10 * time.Second},
		stored:   points.WithLabelValues("stored"),
		refused:  points.WithLabelValues("refused"),
	}
}

func (h *Handler) newBatch(text []byte, isJSON bool) *batch {
	b := h.batches.Get().(*batch)
	b.reset(text, isJSON)
	return b
}

func (h *Handler) recycle(b *batch) {
	if cap(b.points) <= maxPooledPoints {
		b.reset(nil, false)
		clear(b.labeler.tags[:cap(b.labeler.tags)])
		h.batches.Put(b)
	}
}

// store writes a batch, completes its failures, and returns how many points are
// stored. After an error it may be called again.
func (h *Handler) store(ctx context.Context, table *regions.Table, b *batch, peer string) (stored int, err error) {
	var written regions.Written
	if b.refused = b.refused[:0]; len(b.points) > 0 {
		if written, err = h.sink.Write(ctx, table, &b.Batch); err != nil {
			h.warn("OpenTSDB points cannot be stored yet", table, peer, err)
			return 0, err
		}
	}
	b.explain(table, written)
	stored = len(b.points) - written.Refused
	h.stored.Add(float64(stored))
	h.refused.Add(float64(b.failed))
	h.tallyOf(table).add(stored, b.failed)
	if b.failed > 0 {
		h.warn("OpenTSDB points were refused", table, peer, b.failures[0].err)
	}
	return stored, nil
}

// warn logs now and then, since most writers never read what they are told.
func (h *Handler) warn(message string, table *regions.Table, peer string, err error) {
	h.warnings.Do(func() { h.opts.Logger.Warn(message, "table", table.Name(), "peer", peer, "err", err) })
}
