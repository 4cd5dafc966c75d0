package server

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
)

// tableMetrics is the prometheus.Collector of what each table takes on this server.
type tableMetrics struct {
	store   *regions.Store
	queries *control.Controller
	shows   func(table string) bool
}

// registerTableMetrics keeps other tables out of what the server stores about itself, if not all may read them.
func (s *Server) registerTableMetrics(store *regions.Store, queries *control.Controller) {
	isStored := func(table string) bool { return s.guard.policy == nil || table == regions.DefaultTable }
	s.registry.MustRegister(tableMetrics{store, queries, isStored})
	s.scrapedOnly.MustRegister(tableMetrics{store, queries, func(table string) bool { return !isStored(table) }})
}

func describeTableMetric(name, help string, more ...string) *prometheus.Desc {
	return prometheus.NewDesc("halite_table_"+name, help, append([]string{"table"}, more...), nil)
}

var (
	tableActive    = describeTableMetric("active_series", "Series with a recent or unflushed sample.")
	tableIndex     = describeTableMetric("index_bytes", "Memory in indexes.")
	tableRuns      = describeTableMetric("run_bytes", "Bytes in run files.")
	tableMemory    = describeTableMetric("query_memory_bytes", "Memory that queries have reserved.")
	tableRunning   = describeTableMetric("queries_running", "Queries being evaluated.")
	tableQueued    = describeTableMetric("queries_queued", "Queries waiting for their turn.")
	tableSamples   = describeTableMetric("samples_total", "Samples, exemplars and notes stored.")
	tableCreated   = describeTableMetric("series_created_total", "New series.")
	tableRefused   = describeTableMetric("samples_refused_total", "Samples of new series that a limit refused.")
	tableThrottled = describeTableMetric("writes_throttled_total", "Writes turned away by the limit on samples a second.")
	tableLimit     = describeTableMetric("limit", "The limits that are set.", "limit")
)

// Describe implements prometheus.Collector. It describes nothing, as the tables come and go.
func (tableMetrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m tableMetrics) Collect(ch chan<- prometheus.Metric) {
	loads := m.queries.Loads()
	for _, t := range m.store.Tables() {
		if !m.shows(t.Name()) {
			continue
		}
		var indexBytes, runBytes int64
		for _, r := range t.Regions() {
			indexBytes, runBytes = indexBytes+r.IndexBytes, runBytes+r.RunBytes
		}
		used, load, limits := t.Consumption(), loads[t.Name()], t.Limits()
		for desc, value := range map[*prometheus.Desc]int64{
			tableActive: used.ActiveSeries, tableIndex: indexBytes, tableRuns: runBytes,
			tableMemory: load.Bytes, tableRunning: load.Running, tableQueued: load.Queued,
		} {
			ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), t.Name())
		}
		for desc, value := range map[*prometheus.Desc]int64{
			tableSamples: used.Samples, tableCreated: used.Series, tableRefused: used.Refused, tableThrottled: used.ThrottledWrites,
		} {
			ch <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), t.Name())
		}
		for name, value := range map[string]int64{
			"active_series": limits.ActiveSeries, "new_series_per_minute": limits.NewSeriesPerMinute, "samples_per_second": limits.SamplesPerSecond,
			"query_memory_bytes": limits.QueryMemoryBytes, "query_concurrency": limits.QueryConcurrency,
		} {
			if value > 0 {
				ch <- prometheus.MustNewConstMetric(tableLimit, prometheus.GaugeValue, float64(value), t.Name(), name)
			}
		}
	}
}
