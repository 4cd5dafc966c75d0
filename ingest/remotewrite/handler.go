package remotewrite

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
)

const (
	protobufType = "application/x-protobuf"
	protoV1      = "prometheus.WriteRequest"
	protoV2      = "io.prometheus.write.v2.Request"

	// A decoder that has grown past these is dropped, so that the pool does not pin its memory.
	maxPooledItems = 1 << 16
	maxPooledBytes = 8 << 20
)

// A Handler serves remote write for any number of tables.
type Handler struct {
	sink     *ingest.Sink
	decoders sync.Pool

	logger          *slog.Logger
	warnings        rate.Sometimes
	stored, refused prometheus.Counter
}

// NewHandler returns a Handler that writes to sink. The registerer may be nil.
func NewHandler(sink *ingest.Sink, logger *slog.Logger, registerer prometheus.Registerer) *Handler {
	samples := promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "halite_remote_write_samples_total",
		Help: "Samples, histograms and exemplars received by remote write, by whether they were stored or refused.",
	}, []string{"outcome"})
	seeds := newSeeds()
	return &Handler{
		sink:     sink,
		decoders: sync.Pool{New: func() any { return &decoder{seeds: seeds} }},
		logger:   logger,
		warnings: rate.Sometimes{Interval: 10 * time.Second},
		stored:   samples.WithLabelValues("stored"),
		refused:  samples.WithLabelValues("refused"),
	}
}

// Serve stores a request in the table. It answers 204 only once all of it is durable.
func (h *Handler) Serve(w http.ResponseWriter, r *http.Request, table *regions.Table) {
	// This is how older releases of vmagent ask whether they may use zstd.
	if r.URL.RawQuery != "" && r.URL.Query().Get("get_vm_proto_version") == "1" {
		_, _ = io.WriteString(w, "1")
		return
	}
	v, isZstd, err := negotiate(r.Header)
	if err != nil {
		h.fail(w, r, table, http.StatusUnsupportedMediaType, err)
		return
	}
	written, err := h.write(r, v, table)
	stored := written.Samples + written.Histograms + written.Exemplars
	h.stored.Add(float64(stored))
	h.refused.Add(float64(written.Refused))
	if v == v2 {
		w.Header().Set("X-Prometheus-Remote-Write-Samples-Written", strconv.Itoa(written.Samples))
		w.Header().Set("X-Prometheus-Remote-Write-Histograms-Written", strconv.Itoa(written.Histograms))
		w.Header().Set("X-Prometheus-Remote-Write-Exemplars-Written", strconv.Itoa(written.Exemplars))
	}
	switch {
	case errors.Is(err, ingest.ErrTooLarge):
		h.fail(w, r, table, http.StatusBadRequest, err) // vmagent retries a 413 without end
	case err != nil:
		h.fail(w, r, table, ingest.Status(w.Header(), err), err)
	case written.Refused > 0:
		status := http.StatusBadRequest
		if isZstd && v == v1 {
			status = http.StatusConflict // after a 400, vmagent would resend the block and give up zstd
		}
		h.fail(w, r, table, status, fmt.Errorf("refused %d of %d samples and stored the rest; the first: %w",
			written.Refused, written.Refused+stored, written.Cause))
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func (h *Handler) fail(w http.ResponseWriter, r *http.Request, table *regions.Table, status int, err error) {
	h.warnings.Do(func() {
		h.logger.Warn("remote write failed", "table", table.Name(), "peer", r.RemoteAddr, "status", status, "err", err)
	})
	http.Error(w, err.Error(), status)
}

// negotiate reads the request's version from its Content-Type alone, as the specification demands.
func negotiate(header http.Header) (v version, isZstd bool, _ error) {
	encoding := strings.ToLower(cmp.Or(header.Get("Content-Encoding"), "snappy"))
	if isZstd = encoding == "zstd"; !isZstd && encoding != "snappy" {
		return v, false, fmt.Errorf("unsupported Content-Encoding %.100q: use snappy or zstd", encoding)
	}
	contentType := header.Get("Content-Type")
	if contentType == "" || contentType == protobufType {
		return v1, isZstd, nil
	}
	if mediaType, parameters, err := mime.ParseMediaType(contentType); err == nil && mediaType == protobufType {
		switch parameters["proto"] {
		case "", protoV1:
			return v1, isZstd, nil
		case protoV2:
			return v2, isZstd, nil
		}
	}
	return v, false, fmt.Errorf("unsupported Content-Type %.100q: use %s with ;proto=%s or ;proto=%s", contentType, protobufType, protoV1, protoV2)
}

func (h *Handler) write(r *http.Request, v version, table *regions.Table) (regions.Written, error) {
	budget := h.sink.Budget.Of(table)
	body, err := budget.Receive(r.Body, r.ContentLength)
	if err != nil {
		return regions.Written{}, err
	}
	message, err := decompress(r.Context(), budget, body.Bytes)
	body.Release()
	if err != nil {
		return regions.Written{}, err
	}
	defer message.Release()

	d := h.decoders.Get().(*decoder)
	defer h.recycle(d)
	if err := d.decode(message.Bytes, v); err != nil {
		return regions.Written{}, err
	}
	written, err := h.sink.Write(r.Context(), table, &d.batch)
	if err != nil {
		return regions.Written{}, err
	}
	written.Refused += d.refused
	written.Cause = cmp.Or(d.cause, written.Cause)

	err = metadata.WriteKeyed(r.Context(), table, d.metadataKeys, d.metadataEntry)
	switch {
	case err == nil:
	case !errors.Is(err, metadata.ErrRefused):
		err = fmt.Errorf("%w: %w", err, ingest.ErrRetry)
	case len(d.batch.Series) > 0: // the sender would count its samples as lost
		h.warnings.Do(func() {
			h.logger.Warn("remote write stored samples without their metadata", "table", table.Name(), "err", err)
		})
		err = nil
	}
	return written, err
}

func (h *Handler) recycle(d *decoder) {
	if max(cap(d.batch.Samples.Values), cap(d.waiting), cap(d.symbols), cap(d.descriptions)) <= maxPooledItems && max(len(d.message), cap(d.blobs)) <= maxPooledBytes {
		d.reset()
		h.decoders.Put(d)
	}
}
