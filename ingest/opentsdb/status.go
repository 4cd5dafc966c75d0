package opentsdb

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/regions"
)

// apiVersion is the release of OpenTSDB that clients should take Halite for.
const apiVersion = "2.4.0"

// A tally counts one table's writers on this server.
type tally struct {
	stored, refused, open, connections atomic.Int64
}

func (h *Handler) tallyOf(table *regions.Table) *tally {
	t, ok := h.tallies.Load(table.ID())
	if !ok {
		t, _ = h.tallies.LoadOrStore(table.ID(), new(tally))
	}
	return t.(*tally)
}

func (t *tally) add(stored, refused int) {
	t.stored.Add(int64(stored))
	t.refused.Add(int64(refused))
}

type statistic struct {
	Metric    string            `json:"metric"`
	Timestamp int64             `json:"timestamp"`
	Value     string            `json:"value"`
	Tags      map[string]string `json:"tags"`
}

func (h *Handler) statistics(table *regions.Table) []statistic {
	t, now := h.tallyOf(table), time.Now().Unix()
	of := func(metric, kind string, value int64) statistic {
		return statistic{metric, now, strconv.FormatInt(value, 10), map[string]string{"type": kind, "host": h.host}}
	}
	return []statistic{
		of("tsd.connectionmgr.connections", "open", t.open.Load()),
		of("tsd.connectionmgr.connections", "total", t.connections.Load()),
		of("tsd.rpc.received", "put", t.stored.Load()+t.refused.Load()),
		of("tsd.rpc.errors", "illegal_arguments", t.refused.Load()),
		of("tsd.datapoints.added", "all", t.stored.Load()),
	}
}

// Stats serves /api/stats.
func (h *Handler) Stats(w http.ResponseWriter, _ *http.Request, table *regions.Table) {
	protocol.Reply(w, http.StatusOK, h.statistics(table))
}

// Status serves /api/status. A server that is starting or stopping does not let the call through.
func (*Handler) Status(w http.ResponseWriter, _ *http.Request, _ *regions.Table) {
	protocol.Reply(w, http.StatusOK, map[string]string{"status": "ok"})
}

// Version serves /api/version.
func (h *Handler) Version(w http.ResponseWriter, _ *http.Request, _ *regions.Table) {
	protocol.Reply(w, http.StatusOK, map[string]string{
		"version": apiVersion, "short_revision": h.opts.Version, "full_revision": h.opts.Version, "repo": "halite",
		"timestamp": "0", "repo_status": "", "user": "", "host": "", "branch": "",
	})
}
