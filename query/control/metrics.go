package control

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	finished     *prometheus.CounterVec
	duration     *prometheus.HistogramVec
	slow         prometheus.Counter
	queueSeconds prometheus.Counter
}

func newMetrics(c *Controller) *metrics {
	with := promauto.With(c.opts.Registerer)
	gauge := func(name, help string, labels prometheus.Labels, read func() int64) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels},
			func() float64 { return float64(read()) })
	}
	gauge("halite_query_memory_bytes", "Memory that running queries have reserved.", nil, c.reserved.Load)
	gauge("halite_query_memory_limit_bytes", "Memory that all queries together may reserve.", nil,
		func() int64 { return c.opts.Memory })
	for s := range numSizes {
		labels := prometheus.Labels{"lane": s.String()}
		gauge("halite_queries_running", "Queries being evaluated.", labels, func() int64 {
			taken, _ := c.lanes[s].load()
			return int64(taken)
		})
		gauge("halite_queries_queued", "Queries waiting for their turn.", labels, func() int64 {
			_, waiting := c.lanes[s].load()
			return int64(waiting)
		})
	}
	return &metrics{
		finished: with.NewCounterVec(prometheus.CounterOpts{
			Name: "halite_queries_total", Help: "Finished queries.",
		}, []string{"kind", "outcome"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "halite_query_duration_seconds", Help: "Time from a query's arrival to the end of its reply.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 4, 10),
		}, []string{"kind"}),
		slow: with.NewCounter(prometheus.CounterOpts{
			Name: "halite_slow_queries_total", Help: "Queries written to the slow-query log.",
		}),
		queueSeconds: with.NewCounter(prometheus.CounterOpts{
			Name: "halite_query_queue_seconds_total", Help: "Time that queries have waited for their turn.",
		}),
	}
}

func (m *metrics) observe(kind string, err error, took time.Duration) {
	m.finished.WithLabelValues(kind, outcome(err)).Inc()
	m.duration.WithLabelValues(kind).Observe(took.Seconds())
}
