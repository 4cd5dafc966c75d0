package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/zeebo/xxh3"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/status"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
)

// A decoder that has grown past these is dropped, so that the pool does not pin its memory.
const (
	maxPooledItems = 1 << 16
	maxPooledBytes = 8 << 20
)

// A Receiver serves OTLP for any number of tables.
type Receiver struct {
	sink     *ingest.Sink
	decoders sync.Pool

	logger             *slog.Logger
	warnings           rate.Sometimes
	accepted, rejected prometheus.Counter
}

// NewReceiver returns a Receiver that writes to sink. The registerer may be nil.
func NewReceiver(sink *ingest.Sink, opts Options, logger *slog.Logger, registerer prometheus.Registerer) (*Receiver, error) {
	n, err := newNaming(opts)
	if err != nil {
		return nil, err
	}
	points := promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "halite_otlp_points_total",
		Help: "Data points received by OTLP, by whether they were accepted or rejected.",
	}, []string{"outcome"})
	seed := xxh3.Uint128{Hi: rand.Uint64(), Lo: rand.Uint64()}
	return &Receiver{
		sink:     sink,
		decoders: sync.Pool{New: func() any { return newDecoder(n, seed) }},
		logger:   logger,
		warnings: rate.Sometimes{Interval: 10 * time.Second},
		accepted: points.WithLabelValues("accepted"),
		rejected: points.WithLabelValues("rejected"),
	}, nil
}

// export stores a request, and returns once all that it has not rejected is durable.
func (r *Receiver) export(ctx context.Context, table *regions.Table, message []byte, isJSON bool) (_ *collectorpb.ExportMetricsServiceResponse, err error) {
	d := r.decoders.Get().(*decoder)
	defer r.recycle(d)
	if isJSON {
		if d.transcoded, err = transcode(d.transcoded[:0], message); err != nil {
			return nil, err
		}
		message = d.transcoded
	}
	if err := d.decode(message); err != nil {
		return nil, err
	}
	points := len(d.points) + d.rejected
	cause, err := r.store(ctx, table, d)
	if err != nil {
		return nil, err
	}
	r.accepted.Add(float64(points - d.rejected))
	response := new(collectorpb.ExportMetricsServiceResponse)
	if cause != nil {
		if d.rejected > 0 {
			r.rejected.Add(float64(d.rejected))
			cause = fmt.Errorf("rejected %d of %d points and stored the rest; the first fault: %w", d.rejected, points, cause)
		}
		r.warn(table, cause)
		response.PartialSuccess = &collectorpb.ExportMetricsPartialSuccess{RejectedDataPoints: int64(d.rejected), ErrorMessage: textOf(cause)}
	}
	return response, nil
}

// store writes what d has decoded. The cause says why something was left out.
func (r *Receiver) store(ctx context.Context, table *regions.Table, d *decoder) (cause, _ error) {
	plain, err := r.sink.Write(ctx, table, &d.plain.Batch)
	if err != nil {
		return nil, err
	}
	var deltas regions.Written
	if len(d.deltas.Series) > 0 {
		if deltas, err = r.sink.WriteDeltas(ctx, table, &d.deltas.Batch); err != nil {
			return nil, err
		}
	}
	// It is the last series of a resource, so the search is usually short.
	for _, from := range slices.Backward(d.plain.sources) {
		if from.part == targetInfo {
			d.metadataKeys = append(d.metadataKeys, d.seed.Hi)
			break
		}
	}
	err = metadata.WriteKeyed(ctx, table, d.metadataKeys, d.metadataOf)
	if err != nil && !errors.Is(err, metadata.ErrRefused) {
		return nil, fmt.Errorf("%w: %w", err, ingest.ErrRetry)
	}
	return cmp.Or(deltas.Cause, d.cause, plain.Cause, err), nil
}

func (r *Receiver) recycle(d *decoder) {
	items := max(cap(d.plain.sources), cap(d.deltas.sources), cap(d.metrics), cap(d.scopes), cap(d.resources), cap(d.histograms.bounds), len(d.seenDeltas))
	if items <= maxPooledItems && max(cap(d.transcoded), cap(d.blobs), cap(d.attributes.texts)) <= maxPooledBytes {
		d.reset()
		r.decoders.Put(d)
	}
}

func (r *Receiver) warn(table *regions.Table, err error) {
	r.warnings.Do(func() { r.logger.Warn("an OTLP request was not stored in full", "table", table.Name(), "err", err) })
}

// fail returns the status of a failed request. Senders retry Unavailable alone.
func (r *Receiver) fail(table *regions.Table, err error) *status.Status {
	r.warn(table, err)
	return status.New(failure.Of(err, failure.Invalid).Code(), textOf(err))
}

// textOf returns a message that protobuf can carry.
func textOf(err error) string { return strings.ToValidUTF8(err.Error(), "\uFFFD") }
