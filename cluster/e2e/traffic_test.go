//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/prompb"
	"github.com/stretchr/testify/require"
)

const (
	writers = 4
	readers = 4
	// Each writer has this many salts, so that its requests span servers.
	saltsPerWriter = 6
	ballastSeries  = 200
	// requestTimeout is longer than a server waits for a region, so that its answers are heard.
	requestTimeout = 20 * time.Second
)

// traffic is concurrent writers and readers, each request to a random server.
//
// A "log" series gets samples 1, 2, 3... at rising times, each resent until it is
// acknowledged; its value as a register is how many it has. A "cell" series has
// one timestamp, which each request overwrites with a new value. The "ballast"
// is written once, and a sum of it that is too small shows a missing region.
type traffic struct {
	c       *testCluster
	start   int64 // of all samples, in ms
	history *history
	writes  [writers]atomic.Int64
	reads   atomic.Int64
	stop    func()
}

func timeSeries(name, id string, at int64, value int) prompb.TimeSeries {
	return prompb.TimeSeries{
		Labels:  []prompb.Label{{Name: "__name__", Value: name}, {Name: "id", Value: id}},
		Samples: []prompb.Sample{{Timestamp: at, Value: float64(value)}},
	}
}

func remoteWrite(ctx context.Context, url string, request prompb.WriteRequest) error {
	message, err := request.Marshal()
	if err == nil {
		_, err = send(ctx, http.MethodPost, url+"/api/v1/write", snappy.Encode(nil, message))
	}
	return err
}

func writeBallast(t *testing.T, url string, at int64) {
	var ballast prompb.WriteRequest
	for i := range ballastSeries {
		ballast.Timeseries = append(ballast.Timeseries, timeSeries("ballast", strconv.Itoa(i), at, 1))
	}
	retry(t, func() error { return remoteWrite(t.Context(), url, ballast) })
}

func anHourAgo() int64 { return time.Now().Add(-time.Hour).Truncate(time.Minute).UnixMilli() }

// startTraffic returns once some has gone through. The history is checked when the test ends.
func (c *testCluster) startTraffic() *traffic {
	tr := &traffic{c: c, start: anHourAgo(), history: newHistory()}
	writeBallast(c.t, c.servers()[0].url, tr.start)
	ctx, cancel := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	for w := range writers {
		clients.Go(func() { tr.keepWriting(ctx, w) })
	}
	for range readers {
		clients.Go(func() {
			tr.repeat(ctx, 100*time.Millisecond, func(ctx context.Context, s *node) { _ = tr.read(ctx, s) })
		})
	}
	// Faults should find data in runs as well as in the WAL, and flushes and compactions under way.
	clients.Go(func() {
		tr.repeat(ctx, 8*time.Second, func(ctx context.Context, s *node) {
			_, _ = send(ctx, http.MethodPost, s.url+"/api/v1/admin/"+pick([]string{"flush", "flush", "compact"}), nil)
		})
	})
	tr.stop = func() {
		cancel()
		clients.Wait()
	}
	c.t.Cleanup(tr.stop)
	tr.awaitProgress()
	return tr
}

func pick[T any](from []T) T { return from[rand.IntN(len(from))] }

func (tr *traffic) repeat(ctx context.Context, meanPause time.Duration, do func(context.Context, *node)) {
	for {
		select {
		case <-time.After(rand.N(2 * meanPause)):
		case <-ctx.Done():
			return
		}
		if servers := tr.c.servers(); len(servers) > 0 {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			do(ctx, pick(servers))
			cancel()
		}
	}
}

func idsOf(writer int) (ids []string) {
	for i := range saltsPerWriter {
		ids = append(ids, fmt.Sprint(writer, "-", i))
	}
	return ids
}

func (tr *traffic) keepWriting(ctx context.Context, writer int) {
	h, ids := tr.history, idsOf(writer)
	entry, try, firstTry := 1, 0, h.now()
	note := func(name string, value int, s string, call, end int64) {
		for _, id := range ids {
			h.add(name+id, access{true, value, s}, call, end)
		}
	}
	tr.repeat(ctx, 30*time.Millisecond, func(ctx context.Context, s *node) {
		try++
		var request prompb.WriteRequest
		for _, id := range ids {
			request.Timeseries = append(request.Timeseries, timeSeries("log", id, tr.start+int64(entry), entry), timeSeries("cell", id, tr.start, try))
		}
		call := h.now()
		if err := remoteWrite(ctx, s.url, request); err != nil {
			tr.tolerate(err)
			note("cell", try, s.name, call, unknown)
			return
		}
		end := h.now()
		note("cell", try, s.name, call, end)
		note("log", entry, s.name, firstTry, end)
		entry, firstTry = entry+1, end
		tr.writes[writer].Add(1)
	})
	note("log", entry, "", firstTry, unknown)
}

// tolerate accepts no failure but a lost connection or a 503: senders drop what gets a 4xx.
func (tr *traffic) tolerate(err error) {
	if r, answered := errors.AsType[*refusal](err); answered && r.status != http.StatusServiceUnavailable {
		tr.c.t.Errorf("a request got %v", r)
	}
}

func query(ctx context.Context, server, path string, form url.Values) (model.Matrix, error) {
	data, err := get[struct{ Result model.Matrix }](ctx, server+"/api/v1/"+path+"?"+form.Encode())
	return data.Result, err
}

// read takes either the raw samples, or counts and sums that are computed in the regions and may be cached.
func (tr *traffic) read(ctx context.Context, s *node) error {
	seconds := func(later int64) []string { return []string{strconv.FormatInt(tr.start/1000+later, 10)} }
	path, form := "query", url.Values{"query": {`{__name__=~"log|cell|ballast"}[5m]`}, "time": seconds(120)}
	raw := rand.IntN(2) == 0
	if !raw {
		path, form = "query_range", url.Values{"start": seconds(120), "end": seconds(240), "step": {"60"}, "query": {
			`label_replace(count_over_time(log[5m]), "__name__", "log", "", "") or on (__name__, id) cell or on (__name__, id) sum by (__name__) (ballast)`,
		}}
	}
	call := tr.history.now()
	result, err := query(ctx, s.url, path, form)
	end := tr.history.now()
	if err != nil {
		tr.tolerate(err)
		return err
	}
	values, ballast := map[string]int{}, 0
	for _, series := range result {
		name, value := string(series.Metric["__name__"]), int(series.Values[0].Value)
		switch {
		case name == "ballast":
			ballast += value
		case name == "log" && raw:
			value = len(series.Values)
			for i, p := range series.Values {
				if int(p.Value) != i+1 || int64(p.Timestamp) != tr.start+int64(i+1) {
					tr.c.t.Errorf("%s: sample %d of %s is %v", s.name, i+1, series.Metric, p)
					break
				}
			}
		}
		values[name+string(series.Metric["id"])] = value
	}
	if ballast != ballastSeries {
		tr.c.t.Errorf("%s: the ballast sums to %d, not %d", s.name, ballast, ballastSeries)
	}
	for writer := range writers {
		for _, id := range idsOf(writer) {
			tr.history.add("log"+id, access{false, values["log"+id], s.name}, call, end)
			tr.history.add("cell"+id, access{false, values["cell"+id], s.name}, call, end)
		}
	}
	tr.reads.Add(1)
	return nil
}

// awaitProgress waits until each writer, and the readers, have had some more successes.
func (tr *traffic) awaitProgress() {
	tr.c.t.Helper()
	const more = 8
	counts := func() []int64 {
		all := []int64{tr.reads.Load()}
		for w := range writers {
			all = append(all, tr.writes[w].Load())
		}
		return all
	}
	before := counts()
	await(tr.c.t, "writes and reads to succeed", func() bool {
		return slices.EqualFunc(before, counts(), func(then, now int64) bool { return now >= then+more })
	})
}

// finish requires that the cluster heals, that all answers were right, and that the bucket is sound.
func (tr *traffic) finish() {
	c := tr.c
	c.t.Helper()
	c.awaitSpread()
	tr.awaitProgress()
	tr.stop()
	servers := c.servers()
	for _, s := range servers {
		retry(c.t, func() error { return tr.read(c.t.Context(), s) })
	}
	require.NoError(c.t, tr.history.check())
	c.t.Logf("%d reads; %d writes by the first writer", tr.reads.Load(), tr.writes[0].Load())

	c.stopAll()
	_, err := halite("check", c.bucket)
	require.NoError(c.t, err)
}

func oneSample(name, id string, at int64, value int) prompb.WriteRequest {
	return prompb.WriteRequest{Timeseries: []prompb.TimeSeries{timeSeries(name, id, at, value)}}
}
