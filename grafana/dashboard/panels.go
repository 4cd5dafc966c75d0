package main

import "fmt"

func sections() []section {
	return []section{
		{title: "Overview", panels: overview()},
		{title: "Ingest", panels: ingest()},
		{title: "Queries", panels: queries()},
		{title: "MemStore and WAL", panels: writePath()},
		{title: "Runs, compaction and caches", panels: runs()},
		{title: "Servers", panels: perServer()},
		{title: "Tables (tenants)", panels: perTable()},
		{title: "Cluster (empty on a single node)", collapsed: true, panels: cluster()},
	}
}

// rate is that of a counter of Halite's, over all servers.
func rate(counter string) string { return "sum(rate(halite_" + counter + "[]))" }

// share is part / (part + rest). It has gaps while nothing happens.
func share(part, rest string) string { return fmt.Sprintf("%s / (%[1]s + %s > 0)", part, rest) }

func quantiles(buckets string) (lines []line) {
	for _, percent := range []int{50, 90, 99} {
		expr := fmt.Sprintf("histogram_quantile(0.%d, sum by (le) (rate(halite_%s[])))", percent, buckets)
		lines = append(lines, line{fmt.Sprint("p", percent), expr})
	}
	return lines
}

func overview() []panel {
	return []panel{
		stat("Servers", "none", "Servers that report metrics.", "count(halite_build_info{})"),
		stat("Samples a second", "short", "Samples and native histograms acknowledged.", rate("samples_written_total{}")+" + "+rate("histograms_written_total{}")),
		stat("Series", "short", "In the indexes: all within the retention, active or not.", "sum(halite_series{})"),
		stat("Queries a second", "short", "Reads of every kind.", rate("queries_total{}")),
		stat("Stored", "bytes", "Runs and the WAL.", "sum(halite_run_bytes{}) + sum(halite_wal_bytes{})"),
		stat("Regions", "none", "Of all tables.", "sum(halite_regions{})"),
		alarm("Read-only", "Servers whose disk or bucket takes no writes.", "sum(halite_read_only{})"),
		alarm("Clock in doubt", "Servers that do not believe their clock.", "sum(halite_clock_in_doubt{})"),
	}
}

func ingest() []panel {
	return []panel{
		stack("Written", "short", "Acknowledged each second, and so durable.",
			line{"samples", rate("samples_written_total{}")},
			line{"native histograms", rate("histograms_written_total{}")},
			line{"exemplars", rate("exemplars_written_total{}")}),
		stack("Stored, by protocol", "short", "Samples or points each second.",
			line{"remote write", rate(`remote_write_samples_total{, outcome="stored"}`)},
			line{"OTLP", rate(`otlp_points_total{, outcome="accepted"}`)},
			line{"OpenTSDB", rate(`opentsdb_points_total{, outcome="stored"}`)}),
		graph("Refused and pushed back", "short", "Each second. A refused sample is not sent again; a request that was pushed back is.",
			line{"remote write samples refused", rate(`remote_write_samples_total{, outcome="refused"}`)},
			line{"OTLP points refused", rate(`otlp_points_total{, outcome="rejected"}`)},
			line{"OpenTSDB points refused", rate(`opentsdb_points_total{, outcome="refused"}`)},
			line{"requests pushed back", rate("writes_pushed_back_total{}")}),
		graph("HTTP write latency", "s", "Of remote write, OTLP and /api/put, with the sync.",
			quantiles(`http_request_duration_seconds_bucket{, route=~"POST .*/(write|metrics|api/put)"}`)...),
		stack("HTTP replies", "reqps", "Of every route, by status.",
			line{"{{code}}", "sum by (code) (rate(halite_http_request_duration_seconds_count{}[]))"}),
		graph("Dropped by write rules", "short", "Samples each second that relabelling dropped, or that came from a spare replica.",
			line{"{{reason}}", "sum by (reason) (rate(halite_write_rules_dropped_samples_total{}[]))"}),
	}
}

func queries() []panel {
	return []panel{
		stack("Queries, by outcome", "reqps", "An error is mostly a bad expression.",
			line{"{{outcome}}", "sum by (outcome) (rate(halite_queries_total{}[]))"}),
		graph("Query latency", "s", "From arrival to the reply's last byte. The histogram's buckets are a factor of 4 apart.",
			quantiles("query_duration_seconds_bucket{}")...),
		graph("Mean latency, by kind", "s", "Exact, unlike the quantiles.",
			line{"{{kind}}", "sum by (kind) (rate(halite_query_duration_seconds_sum{}[])) / (sum by (kind) (rate(halite_query_duration_seconds_count{}[])) > 0)"}),
		graph("Lanes", "short", "A query waits only behind others of its size.",
			line{"running, {{lane}}", "sum by (lane) (halite_queries_running{})"},
			line{"queued, {{lane}}", "sum by (lane) (halite_queries_queued{})"}),
		graph("Query memory", "percentunit", "Reserved by running queries, out of their limit.",
			line{"{{instance}}", "halite_query_memory_bytes{} / halite_query_memory_limit_bytes{}"}),
		graph("Step cache hit rate", "percentunit", "Steps of range queries that needed no evaluation.",
			line{"hits", share(rate(`step_cache_steps_total{, result="hit"}`), rate(`step_cache_steps_total{, result="miss"}`))}),
	}
}

func writePath() []panel {
	return []panel{
		stack("MemStores and indexes", "bytes", "A flush empties a MemStore. An index shrinks only when series expire.",
			line{"indexes", "sum(halite_index_bytes{})"},
			line{"MemStores", "sum(halite_memstore_bytes{})"}),
		graph("Write memory", "percentunit", "Out of the write side's budget. With indexes at 87.5%, new series are refused.",
			line{"indexes, {{instance}}", "halite_index_bytes{} / halite_write_memory_budget_bytes{}"},
			line{"with MemStores, {{instance}}", "(halite_index_bytes{} + halite_memstore_bytes{}) / halite_write_memory_budget_bytes{}"}),
		graph("WAL size", "bytes", "What a restart or a failover would replay.", line{"{{instance}}", "halite_wal_bytes{}"}),
		graph("WAL writes", "Bps", "Bytes made durable.", line{"{{instance}}", "rate(halite_wal_written_bytes_total{}[])"}),
		graph("WAL syncs", "ops", "Concurrent writes share one sync.",
			line{"syncs", rate("wal_syncs_total{}")},
			line{"failures", rate("wal_failures_total{}")}),
		graph("Background failures", "short", "Rounds that failed in the last hour. The log says why.",
			line{"{{work}}", "sum by (work) (increase(halite_background_failures_total{}[1h]))"}),
	}
}

func runs() []panel {
	return []panel{
		graph("Flushes and compactions", "Bps", "Bytes of runs written.",
			line{"flushed", rate("flushed_bytes_total{}")},
			line{"compacted", rate("compacted_bytes_total{}")}),
		stack("Runs", "short", "Flushes add runs, and compactions merge them.", line{"{{instance}}", "halite_runs{}"}),
		stack("Size of runs", "bytes", "On disk, or in the bucket.", line{"{{instance}}", "halite_run_bytes{}"}),
		graph("Block cache hit rate", "percentunit", "Blocks that were read from memory.",
			line{"hits", share(rate("block_cache_hits_total{}"), rate("block_cache_misses_total{}"))}),
		graph("Bloom filter hit rate", "percentunit", "Seeks that a filter answered without a block. It is low when every run has every metric.",
			line{"hits", share(rate("bloom_rejects_total{}"), rate("bloom_passes_total{}"))}),
		graph("Cache memory", "bytes", "Each grows to its limit, and stays there.",
			line{"block cache", "sum(halite_block_cache_bytes{})"},
			line{"step cache", "sum(halite_step_cache_bytes{})"}),
	}
}

func perServer() []panel {
	each := func(title, unit, about, expr string) panel {
		return graph(title, unit, about, line{"{{instance}}", expr})
	}
	return []panel{
		each("Regions per server", "none", "The master evens out load and size before numbers.", "halite_regions{}"),
		each("Samples per server", "short", "Written each second. One line far above the rest is a hot spot.", "rate(halite_samples_written_total{}[])"),
		each("Series per server", "short", "In the indexes.", "halite_series{}"),
		each("CPU", "none", "In cores.", "rate(process_cpu_seconds_total{}[])"),
		each("Resident memory", "bytes", "Of the whole process.", "process_resident_memory_bytes{}"),
		each("Connections", "short", "HTTP, gRPC and lines.", "halite_connections{}"),
	}
}

func perTable() []panel {
	top := func(title, unit, about, expr string) panel {
		return graph(title, unit, about+" The ten highest at each time.", line{"{{table}}", "topk(10, sum by (table) (" + expr + "))"})
	}
	const chosen = `{, table=~"$table"}`
	return []panel{
		top("Samples a second", "short", "Stored.", "rate(halite_table_samples_total"+chosen+"[])"),
		top("Active series", "short", "With a recent or unflushed sample.", "halite_table_active_series"+chosen),
		top("New series a minute", "short", "Churn fills the index.", "60 * rate(halite_table_series_created_total"+chosen+"[])"),
		top("Size of runs", "bytes", "On disk, or in the bucket.", "halite_table_run_bytes"+chosen),
		top("Index memory", "bytes", "For all series within the retention.", "halite_table_index_bytes"+chosen),
		top("Query memory", "bytes", "Reserved by running queries.", "halite_table_query_memory_bytes"+chosen),
		graph("Active series, of the limit", "percentunit", "Only tables that have such a limit.",
			line{"{{table}}", "sum by (table) (halite_table_active_series" + chosen + `) / max by (table) (halite_table_limit{, limit="active_series"})`}),
		top("Samples refused by a limit", "short", "Of new series, each second.", "rate(halite_table_samples_refused_total"+chosen+"[])"),
		top("Writes throttled", "reqps", "By the limit on samples a second.", "rate(halite_table_writes_throttled_total"+chosen+"[])"),
	}
}

func cluster() []panel {
	return []panel{
		graph("Members", "none", "A server without a lease serves nothing.",
			line{"with a lease", "sum(halite_cluster_lease_valid{})"},
			line{"masters", "sum(halite_cluster_master{})"}),
		graph("Unserved regions", "none", "Requests that need one wait for 5 s, and then fail.", line{"regions", "max(halite_cluster_unserved_regions{})"}),
		stack("Regions opened", "short", "In the last five minutes, by cause.",
			line{"{{cause}}", "sum by (cause) (increase(halite_cluster_regions_opened_total{}[5m]))"}),
		graph("Cluster failures", "short", "In the last five minutes.",
			line{"rejoins", "sum(increase(halite_cluster_rejoins_total{}[5m]))"},
			line{"hand-overs", "sum(increase(halite_cluster_hand_over_failures_total{}[5m]))"},
			line{"calls to etcd", "sum(increase(halite_cluster_etcd_failures_total{}[5m]))"}),
		graph("Reads from the bucket", "Bps", "What the cache on disk lacked.", line{"{{instance}}", "rate(halite_bucket_fetched_bytes_total{}[])"}),
	}
}
