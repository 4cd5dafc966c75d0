package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang/snappy"

	rows "github.com/halitedb/halite/client"
)

const (
	churnTicks = 10 // that a series of the churn lives
	lateBy     = 10 * time.Minute
)

// A feed is one sender of the soak. At each tick it writes a sample of each of its series.
type feed struct {
	metric string
	series int
	churns bool
	late   bool // every other tick is far behind
	send   func(to *server, f *feed, tick, at int64) error

	acknowledged atomic.Int64 // ticks
	checked      int64        // ticks of the churn, for deleteChurn alone
}

// newFeeds puts the churn first.
func (s *soak) newFeeds() []*feed {
	few := max(s.series/200, 10)
	return []*feed{
		{metric: "soak_churn", series: s.series / 10, churns: true, send: feedRemoteWrite},
		{metric: "soak_steady", series: s.series, send: feedRemoteWrite},
		{metric: "soak_late", series: few, late: true, send: feedRemoteWrite},
		{metric: "soak_otlp", series: few, send: feedOTLP},
		{metric: "soak_put", series: few, send: feedPut},
		{metric: "soak_import", series: few, send: feedImport},
		{metric: "soak_rows", series: few, send: feedRows},
	}
}

func valueOf(id int, tick int64) float64 { return float64((int64(id)*31 + tick*tick) % 1009) }

func (s *soak) timeOf(f *feed, tick int64) int64 {
	if f.late && tick%2 == 1 {
		return s.start + 1000*tick - lateBy.Milliseconds() + 500
	}
	return s.start + 1000*tick
}

// run sends each tick until it is acknowledged, and never again.
func (s *soak) run(f *feed) {
	for tick := range int64(s.scrapes) {
		time.Sleep(time.Until(time.UnixMilli(s.start + 1000*tick)))
		s.insist(func(to *server) error { return f.send(to, f, tick, s.timeOf(f, tick)) })
		f.acknowledged.Add(1)
	}
}

func feedRemoteWrite(to *server, f *feed, tick, at int64) error {
	common := appendLabel(nil, "__name__", f.metric)
	if f.churns {
		common = appendLabel(common, "born", strconv.FormatInt(tick-tick%churnTicks, 10))
	}
	var message, series []byte
	for id := range f.series {
		series = appendLabel(appendLabel(append(series[:0], common...), "group", strconv.Itoa(id%100)), "id", strconv.Itoa(id))
		message = appendField(message, 0x0a, appendSample(series, at, valueOf(id, tick)))
		if (id+1)%batchSamples == 0 || id+1 == f.series {
			if err := writeRetrying(to, snappy.Encode(nil, message)); err != nil {
				return err
			}
			message = message[:0]
		}
	}
	return nil
}

func feedOTLP(to *server, f *feed, tick, at int64) error {
	var points []byte
	for id := range f.series {
		point := appendFixed(appendFixed(nil, 0x19, uint64(at)*1e6), 0x21, math.Float64bits(valueOf(id, tick)))
		points = appendField(points, 0x0a, appendAttribute(point, 0x3a, "id", strconv.Itoa(id)))
	}
	metric := appendField(appendField(nil, 0x0a, []byte(f.metric)), otlpGauge, points)
	return post(to, "/v1/metrics", "application/x-protobuf", appendField(nil, 0x0a, appendField(nil, 0x12, appendField(nil, 0x12, metric))))
}

func feedPut(to *server, f *feed, tick, at int64) error {
	points := make([]string, f.series)
	for id := range points {
		points[id] = fmt.Sprintf(`{"metric":%q,"timestamp":%d,"value":%v,"tags":{"id":"%d"}}`, f.metric, at, valueOf(id, tick), id)
	}
	return post(to, "/api/put", "application/json", []byte("["+strings.Join(points, ",")+"]"))
}

func feedImport(to *server, f *feed, tick, at int64) error {
	var text []byte
	for id := range f.series {
		text = fmt.Appendf(text, "%s{id=\"%d\"} %v %d\n", f.metric, id, valueOf(id, tick), at)
	}
	return post(to, "/api/v1/import", "text/plain", text)
}

// feedRows connects anew each time, so that a leak by connection would show.
func feedRows(to *server, f *feed, tick, at int64) error {
	c, err := rows.New([]string{strings.TrimPrefix(to.url, "http://")}, rows.WithRetryTime(time.Second))
	if err != nil {
		return err
	}
	series := make([]rows.Series, f.series)
	for id := range series {
		series[id] = rows.Series{
			Labels: rows.Labels{"__name__": f.metric, "id": strconv.Itoa(id)},
			Cells:  []rows.Cell{rows.Float(time.UnixMilli(at), valueOf(id, tick))},
		}
	}
	return errors.Join(c.Put(context.Background(), series...), c.Close())
}

func post(to *server, path, contentType string, body []byte) error {
	resp, err := client.Post(to.url+path, contentType, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %w", path, &refusal{resp.StatusCode, string(reply)})
	}
	return err
}
