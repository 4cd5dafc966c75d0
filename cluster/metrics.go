package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/halitedb/halite/cluster/master"
)

type metrics struct {
	rejoins, etcdFailures, failedHandOvers prometheus.Counter
	opened                                 *prometheus.CounterVec
}

func newMetrics(n *Node) *metrics {
	with := promauto.With(n.opts.Registerer)
	gauge := func(name, help string, value func(*routes) int) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: "halite_cluster_" + name, Help: help}, func() float64 { return float64(value(n.routes.Load())) })
	}
	flag := func(name, help string, isSet func(*routes) bool) {
		gauge(name, help, func(r *routes) int {
			if isSet(r) {
				return 1
			}
			return 0
		})
	}
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "halite_cluster_" + name, Help: help}
	}
	gauge("servers", "Servers that have a lease.", func(r *routes) int { return len(r.view.Servers) })
	gauge("unserved_regions", "Regions that are not open on a live server.", (*routes).unserved)
	flag("lease_valid", "1 while this server may serve its regions.", func(*routes) bool { return n.Serving() == nil })
	flag("master", "1 while this server is the master.", func(r *routes) bool { return n.Serving() == nil && r.view.Master().ID == r.self })
	m := &metrics{
		rejoins:         with.NewCounter(counter("rejoins_total", "Times that this server has lost its regions and joined anew.")),
		etcdFailures:    with.NewCounter(counter("etcd_failures_total", "Calls to etcd that failed.")),
		failedHandOvers: with.NewCounter(counter("hand_over_failures_total", "Tries to open or close a region that failed.")),
		opened:          with.NewCounterVec(counter("regions_opened_total", "Regions opened on this server, by cause."), []string{"cause"}),
	}
	for _, cause := range []master.Cause{master.Creation, master.Failover, master.Drain, master.Balance, master.Operator} {
		m.opened.WithLabelValues(string(cause))
	}
	return m
}
