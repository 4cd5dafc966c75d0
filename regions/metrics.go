package regions

import (
	"github.com/prometheus/client_golang/prometheus"
)

// metrics is a store's prometheus.Collector.
type metrics struct {
	store *Store // nil unless registered

	samples, histograms, exemplars, refused prometheus.Counter
	pushedBack, splits, collected           prometheus.Counter
	failures                                *prometheus.CounterVec
}

func newMetrics() *metrics {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Namespace: "halite", Name: name, Help: help})
	}
	return &metrics{
		samples:    counter("samples_written_total", "Float and integer samples acknowledged."),
		histograms: counter("histograms_written_total", "Native histogram samples acknowledged."),
		exemplars:  counter("exemplars_written_total", "Exemplars acknowledged."),
		refused:    counter("cells_refused_total", "Samples and exemplars that the store refused for their labels or time."),
		pushedBack: counter("writes_pushed_back_total", "Writes turned away for lack of memory or disk, or for piled-up runs."),
		splits:     counter("region_splits_total", "Regions split."),
		collected:  counter("bucket_objects_collected_total", "Unused objects that this server has deleted from the bucket."),
		failures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: "halite", Name: "background_failures_total", Help: "Rounds of background work that failed.",
		}, []string{"work"}),
	}
}

func (m *metrics) count(w Written) {
	m.samples.Add(float64(w.Samples))
	m.histograms.Add(float64(w.Histograms))
	m.exemplars.Add(float64(w.Exemplars))
	m.refused.Add(float64(w.Refused))
}

func (m *metrics) register(s *Store) error {
	if s.opts.Registerer == nil {
		return nil
	}
	m.store = s
	for _, c := range s.chores() {
		m.failures.WithLabelValues(c.name)
	}
	return s.opts.Registerer.Register(m)
}

func (m *metrics) unregister() {
	if m.store != nil {
		m.store.opts.Registerer.Unregister(m)
	}
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(ch chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(m, ch)
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(ch chan<- prometheus.Metric) {
	for _, c := range []prometheus.Collector{m.samples, m.histograms, m.exemplars, m.refused, m.pushedBack, m.splits, m.collected, m.failures} {
		c.Collect(ch)
	}
	emit := func(kind prometheus.ValueType) func(name, help string, value int64) {
		return func(name, help string, value int64) {
			ch <- prometheus.MustNewConstMetric(prometheus.NewDesc("halite_"+name, help, nil, nil), kind, float64(value))
		}
	}
	gauge, counter := emit(prometheus.GaugeValue), emit(prometheus.CounterValue)
	isSet := func(text string) int64 { return int64(min(len(text), 1)) }

	status := m.store.Status()
	gauge("read_only", "1 while the disk or bucket takes no writes.", isSet(status.ReadOnly))
	gauge("clock_in_doubt", "1 while the system clock is not believed.", isSet(status.Clock))
	gauge("tables", "Tables.", int64(status.Tables))
	gauge("regions", "Regions of all tables.", int64(status.Regions))
	gauge("series", "Series in the indexes.", int64(status.Series))
	gauge("runs", "Run files.", int64(status.Runs))
	gauge("run_bytes", "Bytes in run files.", status.RunBytes)
	gauge("wal_bytes", "Bytes in the write-ahead log.", status.WALBytes)
	gauge("write_memory_budget_bytes", "Memory allowed to indexes and MemStores.", status.MemoryBudget)
	gauge("index_bytes", "Memory in indexes and series caches.", status.IndexBytes)
	gauge("memstore_bytes", "Memory in MemStores.", status.MemStoreBytes)
	counter("flushed_bytes_total", "Bytes of runs written by flushes.", status.FlushedBytes)
	counter("compacted_bytes_total", "Bytes of runs written by compactions.", status.CompactedBytes)

	log := m.store.log.Stats()
	counter("wal_written_bytes_total", "Bytes made durable in the write-ahead log.", int64(log.Bytes))
	counter("wal_syncs_total", "Group commits.", int64(log.Syncs))
	counter("wal_failures_total", "Group commits that failed.", int64(log.Failures))

	runs := m.store.env.Runs.Metrics()
	gauge("block_cache_bytes", "Memory in the block cache's blocks, without its decoded columns.", runs.CacheBytes)
	counter("block_cache_hits_total", "Blocks read from the block cache.", runs.CacheHits)
	counter("block_cache_misses_total", "Blocks read from files.", runs.CacheMisses)
	counter("bucket_fetched_bytes_total", "Bytes of runs read from the bucket, because the cache on disk lacked them.", runs.FetchedBytes)
	counter("bloom_rejects_total", "Seeks that a bloom filter answered without a block.", runs.BloomRejects)
	counter("bloom_passes_total", "Seeks that a bloom filter let through.", runs.BloomPasses)
}
