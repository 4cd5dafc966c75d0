package opentsdb

import (
	"net/http"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/regions"
)

type putSummary struct {
	Success  int        `json:"success"`
	Failed   int        `json:"failed"`
	Timeouts *int       `json:"timeouts,omitempty"`
	Errors   []putError `json:"errors,omitzero"`
}

type putError struct {
	Datapoint *point `json:"datapoint"`
	Error     string `json:"error"`
}

// Put serves /api/put. It answers once the good points are durable.
func (h *Handler) Put(w http.ResponseWriter, r *http.Request, table *regions.Table) {
	if err := h.put(w, r, table); err != nil {
		protocol.Fail(w, ingest.Status(w.Header(), err), err)
	}
}

func (h *Handler) put(w http.ResponseWriter, r *http.Request, table *regions.Table) error {
	body, err := h.sink.Budget.Of(table).ReadBody(r)
	if err != nil {
		return err
	}
	defer body.Release()
	if len(skipBlanks(body.Bytes)) == 0 {
		return protocol.NoContent()
	}
	b := h.newBatch(body.Bytes, true)
	defer h.recycle(b)
	if err := b.decodeJSON(); err != nil {
		return protocol.BadJSON(err)
	}
	if len(b.points)+b.failed == 0 {
		return protocol.Errorf(http.StatusBadRequest, "No datapoints found in content")
	}
	stored, err := h.store(r.Context(), table, b, r.RemoteAddr)
	if err != nil {
		return err
	}

	flags, status := r.URL.Query(), http.StatusOK
	if b.failed > 0 {
		status = http.StatusBadRequest
	}
	switch {
	case flags.Has("details") || flags.Has("summary"):
		protocol.Reply(w, status, b.summary(stored, flags.Has("details"), flags.Has("sync_timeout")))
	case b.failed > 0:
		return &protocol.Error{
			Code: status, Message: "One or more data points had errors",
			Details: `The others are stored. Add "?details" to the request to list all; the first: ` + b.failures[0].err.Error(),
		}
	default:
		w.WriteHeader(http.StatusNoContent)
	}
	return nil
}

func (b *batch) summary(stored int, withErrors, withTimeouts bool) putSummary {
	s := putSummary{Success: stored, Failed: b.failed}
	if withTimeouts {
		s.Timeouts = new(int)
	}
	if withErrors {
		s.Errors = make([]putError, len(b.failures))
		for i, f := range b.failures {
			s.Errors[i] = putError{new(parsePoint(b.textOf(f.span))), f.err.Error()}
		}
	}
	return s
}
