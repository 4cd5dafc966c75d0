package promapi

import (
	"encoding/json"
	"runtime"
	"runtime/debug"
	"strconv"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/control"
)

// buildInfo has no "features" member: Grafana would take the server for Mimir.
func buildInfo(c *call) (reply, error) {
	info := map[string]string{
		"version": c.api.opts.Version, "goVersion": runtime.Version(),
		"revision": "", "branch": "", "buildUser": "", "buildDate": "",
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, s := range build.Settings {
			if s.Key == "vcs.revision" {
				info["revision"] = s.Value
			}
		}
	}
	return jsonReply(info)
}

// runtimeInfo leaves out the host's name and directory, which a table's readers have no need to know.
func runtimeInfo(c *call) (reply, error) {
	retention := ""
	if d := c.table.Retention(); d > 0 {
		retention = d.String()
	}
	loaded, isSound := c.api.opts.LastReload()
	return jsonReply(map[string]any{
		"startTime": c.api.started, "serverTime": c.api.opts.Now(), "CWD": "", "hostname": "",
		"reloadConfigSuccess": isSound, "lastConfigTime": loaded, "corruptionCount": 0,
		"goroutineCount": runtime.NumGoroutine(), "GOMAXPROCS": runtime.GOMAXPROCS(0), "GOMEMLIMIT": debug.SetMemoryLimit(-1),
		"GOGC": "", "GODEBUG": "", "storageRetention": retention,
	})
}

// flags gives the settings that bear on a table's clients, under Prometheus' names for them.
func flags(c *call) (reply, error) {
	limits := c.api.control.Options()
	return jsonReply(map[string]string{
		"query.lookback-delta":             model.Duration(defaultLookback).String(),
		"query.max-concurrency":            strconv.Itoa(limits.Concurrency),
		"query.timeout":                    model.Duration(limits.Timeout).String(),
		"storage.tsdb.retention.time":      c.table.Retention().String(),
		"web.enable-otlp-receiver":         "true",
		"web.enable-remote-write-receiver": "true",
	})
}

func features(*call) (reply, error) {
	return jsonReply(map[string]map[string]bool{
		"api": {
			"label_values_match": true, "time_range_labels": true, "time_range_series": true, "query_stats": true, "query_warnings": true,
			"otlp_write_receiver": true, "remote_write_receiver": true,
		},
		"tsdb": {"exemplar_storage": true, "native_histograms": true},
	})
}

// emptyPages holds the data of the pages about what a Prometheus does besides storing, by path.
var emptyPages = map[string]string{
	"alertmanagers":      `{"activeAlertmanagers":[],"droppedAlertmanagers":[]}`,
	"alerts":             `{"alerts":[]}`,
	"notifications":      `[]`,
	"rules":              `{"groups":[]}`,
	"scrape_pools":       `{"scrapePools":[]}`,
	"status/config":      `{"yaml":"global: {}\n"}`,
	"status/tsdb/blocks": `{"blocks":[]}`,
	"status/walreplay":   `{"min":0,"max":0,"current":0}`,
	"targets":            `{"activeTargets":[],"droppedTargets":[],"droppedTargetCounts":{}}`,
	"targets/metadata":   `[]`,
}

func fixed(data string) endpoint {
	return func(*call) (reply, error) { return jsonReply(json.RawMessage(data)) }
}

// A QueryList is the data of the reply to /api/v1/status/queries.
type QueryList struct {
	Running []control.Info `json:"running"`
	Slow    []control.Info `json:"slow"`
}

func listQueries(c *call) (reply, error) {
	running, slow := c.api.control.List(c.table.Name())
	return jsonReply(QueryList{running, slow})
}

func killQuery(c *call) (reply, error) {
	id, err := strconv.ParseUint(c.request.PathValue("id"), 10, 64)
	if err != nil {
		return reply{}, invalidParam("id", err)
	}
	if !c.api.control.Kill(c.table.Name(), id) {
		return reply{}, failure.NotFound.Errorf("no query with id %d is running on table %q", id, c.table.Name())
	}
	return reply{}, nil
}
