//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/halitedb/halite/server/servertest"
)

func TestAlertRulesPassTheirTests(t *testing.T) {
	run(t, 0, "promtool", "check", "rules", "--lint-fatal", "../grafana/alerts/rules.yaml")
	run(t, 0, "promtool", "test", "rules", "../grafana/alerts/rules_test.yaml")
}

type dashboardPanel struct {
	Title   string
	Targets []struct{ Expr string }
	Panels  []dashboardPanel // of a collapsed row, which is the cluster's
}

type dashboardFile struct {
	Panels     []dashboardPanel
	Templating struct {
		List []struct{ Name, Query string }
	}
}

func TestDashboardAndAlertsFindTheirMetrics(t *testing.T) {
	text, err := os.ReadFile("../grafana/provisioning/dashboards/halite/halite.json")
	require.NoError(t, err)
	var dashboard dashboardFile
	require.NoError(t, json.Unmarshal(text, &dashboard))

	single := startHalite(t, "--self-monitor")
	etcd := startEtcd(t)
	member := startHalite(t, "--self-monitor", "--etcd", etcd, "--bucket", "s3://halite/dashboard", "--s3-endpoint", startS3(t))

	for name, d := range map[string]*daemon{"one node": single, "a cluster": member} {
		t.Run(name, func(t *testing.T) {
			d.T = t
			awaitData(t, d, map[string]string{"up": "the first of the server's own samples"})
			d.halite("table", "alter", "default", "--max-active-series", "100000")
			variables := dashboard.variablesOn(t, d)
			queries := map[string]string{}
			for _, panel := range dashboard.Panels {
				panels := []dashboardPanel{panel}
				if d == member {
					panels = append(panels, panel.Panels...)
				}
				for _, p := range panels {
					for _, target := range p.Targets {
						queries[variables.Replace(target.Expr)] = p.Title
					}
				}
			}
			require.Greater(t, len(queries), 60)
			if d == member {
				maps.Copy(queries, metricsOfAlerts(t))
			}
			awaitData(t, d, queries)
		})
	}
}

func startEtcd(t *testing.T) string {
	d, port := newDaemon(t), strconv.Itoa(freePorts(2))
	d.argv, d.URL = []string{serviceScript, "etcd", d.dir, port}, "http://127.0.0.1:"+port
	d.cmd = command(t.Context(), d.argv[0], d.argv[1:]...)
	d.cmd.Stdout, d.cmd.Stderr = d.log, d.log
	require.NoError(t, d.cmd.Start())
	return d.URL
}

// variablesOn gives each variable the value "All", from the server's answer to its query.
func (f *dashboardFile) variablesOn(t *testing.T, d *daemon) *strings.Replacer {
	pairs := []string{"$__rate_interval", "1m0s"}
	for _, v := range f.Templating.List {
		if v.Name == "datasource" {
			continue
		}
		parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(strings.NewReplacer(pairs...).Replace(v.Query))
		var values struct{ Data []string }
		reply := d.Call("GET /api/v1/label/"+parts[2]+"/values?match[]="+url.QueryEscape(parts[1]), nil).Is(http.StatusOK)
		require.NoError(t, json.Unmarshal([]byte(reply.Body), &values))
		require.NotEmpty(t, values.Data, v.Name)
		pairs = append(pairs, "$"+v.Name, "("+strings.Join(values.Data, "|")+")")
	}
	return strings.NewReplacer(pairs...)
}

// metricsOfAlerts returns a query for each metric that an alert reads, since promtool's tests make up their own.
func metricsOfAlerts(t *testing.T) map[string]string {
	text, err := os.ReadFile("../grafana/alerts/rules.yaml")
	require.NoError(t, err)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	require.NoError(t, yaml.Unmarshal(text, &file))
	queries := map[string]string{}
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			expr, err := parser.NewParser(parser.Options{}).ParseExpr(rule.Expr)
			require.NoError(t, err)
			parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
				if selector, ok := node.(*parser.VectorSelector); ok {
					// A healthy server has no series for a failure's label value, but it has the label.
					var has []string
					for _, m := range selector.LabelMatchers {
						has = append(has, m.Name+`!=""`)
					}
					queries[fmt.Sprintf("{__name__=%q, %s}", selector.Name, strings.Join(has, ", "))] = rule.Alert
				}
				return nil
			})
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

// awaitData keeps the server at work until each query has returned a finite number.
func awaitData(t *testing.T, d *daemon, queries map[string]string) {
	number := regexp.MustCompile(`\[[\d.]+,"-?\d`)
	deadline, tick := time.After(2*servertest.Patience), time.Tick(time.Second)
	for len(queries) > 0 {
		now := time.Now().Unix()
		d.Write("m", at(now-600, 1), at(now, 2))
		d.halite("flush")
		d.Query("m[1h]", now).Is(http.StatusOK)
		maps.DeleteFunc(queries, func(expr, _ string) bool {
			path := fmt.Sprintf("GET /api/v1/query_range?start=%d&end=%d&step=5&query=%s", now/5*5-900, now/5*5, url.QueryEscape(expr))
			return number.MatchString(d.Call(path, nil).Is(http.StatusOK).Body)
		})
		select {
		case <-tick:
		case <-deadline:
			require.Empty(t, queries, "these have no data")
		}
	}
}
