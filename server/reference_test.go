package server

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/cluster/registry"
	"github.com/halitedb/halite/regions"
)

//go:generate go test -run ^TestReferenceIsCurrent$ . -args -write-reference
var writeReference = flag.Bool("write-reference", false, "write docs/metrics.md again")

const referenceHead = `# Metrics

<!-- Written by "make generate" from the metrics that a server registers. Change those, not this page. -->

A server shows these at ~/metrics~, beside the usual ~go_*~ and ~process_*~. Each is about that server alone, and ~halite_cluster_*~ exist
only in a cluster. [Grafana](grafana.md) has a dashboard and alerts on them.

| Metric | Type | Labels | Meaning |
|---|---|---|---|
`

func TestReferenceIsCurrent(t *testing.T) {
	const page = "../docs/metrics.md"
	rows := metricRows{}
	rows.addNode(t)
	rows.addCluster(t)
	want := strings.ReplaceAll(referenceHead, "~", "`")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		want += rows[name]
	}
	if *writeReference {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
	}
	got, err := os.ReadFile(page)
	require.NoError(t, err)
	require.Equal(t, want, string(got), "%s is stale: run make generate", page)
}

// metricRows are the table's lines, by metric.
type metricRows map[string]string

// addNode opens a server with the settings that bring metrics of their own.
func (rows metricRows) addNode(t *testing.T) {
	opts := Options{Listen: "127.0.0.1:0", Store: regions.Options{FS: vfs.NewMem(), Dir: "db"}}
	opts.Writes.Rules.RelabelFile, opts.Writes.Rules.ReplicaLabel = filepath.Join(t.TempDir(), "rules.yaml"), "replica"
	require.NoError(t, os.WriteFile(opts.Writes.Rules.RelabelFile, []byte("[]"), 0o600))
	s, err := Listen(opts)
	require.NoError(t, err)
	defer s.port.listener.Close()
	m, closeMount, err := s.mountAll(t.Context(), nil)
	require.NoError(t, err)
	defer func() { require.NoError(t, closeMount()) }()
	rpc, err := s.newRPCServer(m.services, m.budgetOf)
	require.NoError(t, err)
	rpc.Stop()

	// A vector without series is only described, and a table's metrics are only gathered.
	rows.addDescribed(t, s.registry)
	rows.addDesc(t, tableLimit) // which is there only while a limit is set
	families, err := s.registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if name := family.GetName(); strings.HasPrefix(name, "halite_") {
			require.Equal(t, strings.ToLower(family.GetType().String()), metricType(name), name)
			var labels []string
			for _, pair := range family.GetMetric()[0].GetLabel() {
				labels = append(labels, pair.GetName())
			}
			rows.add(name, family.GetHelp(), labels)
		}
	}
}

// addCluster needs no etcd: a member registers its metrics before it calls one.
func (rows metricRows) addCluster(t *testing.T) {
	store, err := regions.Open(regions.Options{FS: vfs.NewMem(), Dir: "db"})
	require.NoError(t, err)
	defer store.Close()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	metrics := prometheus.NewRegistry()
	etcd := registry.Options{Endpoints: []string{"http://" + silent.Addr().String()}}
	_, err = cluster.Join(ctx, store, nil, cluster.Options{Etcd: etcd, Logger: slog.New(slog.DiscardHandler), Registerer: metrics})
	require.ErrorIs(t, err, context.Canceled)
	rows.addDescribed(t, metrics)
}

// A Desc shows its parts only as text.
var (
	descParts  = regexp.MustCompile(`fqName: "(\w+)", help: ("(?:[^"\\]|\\.)*").*constLabels: \{(.*)\}, variableLabels: \{(.*?)\}`)
	labelValue = regexp.MustCompile(`="[^"]*"`)
)

func (rows metricRows) addDescribed(t *testing.T, c prometheus.Collector) {
	descs := make(chan *prometheus.Desc)
	go func() {
		defer close(descs)
		c.Describe(descs)
	}()
	for desc := range descs {
		rows.addDesc(t, desc)
	}
}

func (rows metricRows) addDesc(t *testing.T, desc *prometheus.Desc) {
	parts := descParts.FindStringSubmatch(desc.String())
	require.NotNil(t, parts, desc)
	help, err := strconv.Unquote(parts[2])
	require.NoError(t, err)
	if strings.HasPrefix(parts[1], "halite_") {
		labels := labelValue.ReplaceAllString(parts[3], "") + "," + parts[4]
		rows.add(parts[1], help, strings.Fields(strings.ReplaceAll(labels, ",", " ")))
	}
}

func (rows metricRows) add(name, help string, labels []string) {
	slices.Sort(labels)
	for i, label := range labels {
		labels[i] = "`" + label + "`"
	}
	rows[name] = fmt.Sprintf("| `%s` | %s | %s | %s |\n", name, metricType(name), strings.Join(labels, ", "), help)
}

// metricType goes by Prometheus' rules for names, as a Desc has no type.
func metricType(name string) string {
	switch {
	case strings.HasSuffix(name, "_total"):
		return "counter"
	case strings.HasSuffix(name, "_duration_seconds"):
		return "histogram"
	}
	return "gauge"
}
