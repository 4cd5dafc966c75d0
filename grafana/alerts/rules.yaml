# Alerts on Halite's own metrics, for a Prometheus that scrapes /metrics in a job
# with "halite" in its name. Several clusters are told apart by cluster, namespace or job.
groups:
  - name: halite
    rules:
      - alert: HaliteDown
        expr: up{job=~".*halite.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitedown

      - alert: HaliteReadOnly
        expr: halite_read_only == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The disk or bucket of {{ $labels.instance }} takes no writes."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitereadonly

      - alert: HaliteClockInDoubt
        expr: halite_clock_in_doubt == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not believe its clock."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteclockindoubt

      - alert: HaliteSyncFailing
        expr: increase(halite_wal_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has failed to sync its WAL."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitesyncfailing

      - alert: HaliteBackgroundWorkFailing
        expr: increase(halite_background_failures_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing at {{ $labels.work }}."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitebackgroundworkfailing

      - alert: HaliteWritesPushedBack
        expr: rate(halite_writes_pushed_back_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot keep up with writes."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitewritespushedback

      - alert: HaliteSamplesRefused
        expr: |
          sum without (outcome) (
            rate(halite_remote_write_samples_total{outcome="refused"}[5m]) > 0
            or rate(halite_otlp_points_total{outcome="rejected"}[5m]) > 0
            or rate(halite_opentsdb_points_total{outcome="refused"}[5m]) > 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing samples, which are lost."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitesamplesrefused

      - alert: HaliteIndexNearlyFull
        expr: halite_index_bytes / halite_write_memory_budget_bytes > 0.75
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} will soon have no memory for new series."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteindexnearlyfull

      - alert: HaliteWALLarge
        expr: halite_wal_bytes > 2e9
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The WAL of {{ $labels.instance }} is not being freed."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitewallarge

      - alert: HaliteQueriesFailing
        expr: |
          sum without (kind, outcome) (rate(halite_queries_total{outcome=~"memory_limit|timeout|queue_full"}[5m]))
            / sum without (kind, outcome) (rate(halite_queries_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the queries on {{ $labels.instance }} meet a limit."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitequeriesfailing

      - alert: HaliteQueriesSlow
        expr: rate(halite_slow_queries_total[5m]) / sum without (kind, outcome) (rate(halite_queries_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the queries on {{ $labels.instance }} are slow."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitequeriesslow

      - alert: HaliteInternalErrors
        expr: sum without (route, code) (rate(halite_http_request_duration_seconds_count{code="500"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps answering with 500."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteinternalerrors

      - alert: HaliteReloadFailed
        expr: halite_last_reload_successful == 0 or halite_write_rules_last_reload_successful == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load a changed file, and keeps its old settings."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitereloadfailed

  - name: halite-tables
    rules:
      - alert: HaliteTableNearSeriesLimit
        expr: |
          sum by (cluster, namespace, job, table) (halite_table_active_series)
            / max by (cluster, namespace, job, table) (halite_table_limit{limit="active_series"}) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The table {{ $labels.table }} has over 90% of the series that it may."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitetablenearserieslimit

      - alert: HaliteTableLimited
        expr: |
          sum by (cluster, namespace, job, table) (
            rate(halite_table_samples_refused_total[5m]) + rate(halite_table_writes_throttled_total[5m])
          ) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A limit of the table {{ $labels.table }} keeps turning writes away."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitetablelimited

  - name: halite-cluster
    rules:
      - alert: HaliteRegionsUnserved
        expr: max by (cluster, namespace, job) (halite_cluster_unserved_regions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Some regions have no server."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteregionsunserved

      - alert: HaliteLeaseLost
        expr: halite_cluster_lease_valid == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no lease, and serves nothing."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteleaselost

      - alert: HaliteServerRejoining
        expr: increase(halite_cluster_rejoins_total[1h]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its regions."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteserverrejoining

      - alert: HaliteHandOversFailing
        expr: rate(halite_cluster_hand_over_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to open or close a region."
          runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitehandoversfailing
