# For `promtool test rules`. Server a is in trouble, and server b is only near it.
rule_files: [rules.yaml]
tests:
  - name: HaliteDown
    input_series:
      - {series: 'up{job="halite", instance="a"}', values: 1x9 0x40}
      - {series: 'up{job="halite", instance="b"}', values: 1x50}
      - {series: 'up{job="other", instance="c"}', values: 0x50}
    alert_rule_test:
      - {alertname: HaliteDown, eval_time: 11m}
      - alertname: HaliteDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: critical}
            exp_annotations:
              summary: a does not answer.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitedown

  - name: HaliteReadOnly
    input_series:
      - {series: 'halite_read_only{job="halite", instance="a"}', values: 0x9 1x9}
      - {series: 'halite_read_only{job="halite", instance="b"}', values: 0x9 1 0x9}
    alert_rule_test:
      - {alertname: HaliteReadOnly, eval_time: 11m}
      - alertname: HaliteReadOnly
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: critical}
            exp_annotations:
              summary: The disk or bucket of a takes no writes.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitereadonly

  - name: HaliteClockInDoubt
    input_series:
      - {series: 'halite_clock_in_doubt{job="halite", instance="a"}', values: 0x9 1x9}
      - {series: 'halite_clock_in_doubt{job="halite", instance="b"}', values: 0x19}
    alert_rule_test:
      - {alertname: HaliteClockInDoubt, eval_time: 14m}
      - alertname: HaliteClockInDoubt
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: a does not believe its clock.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteclockindoubt

  - name: HaliteSyncFailing
    input_series:
      - {series: 'halite_wal_failures_total{job="halite", instance="a"}', values: 0x9 1x9}
      - {series: 'halite_wal_failures_total{job="halite", instance="b"}', values: 3x19}
    alert_rule_test:
      - {alertname: HaliteSyncFailing, eval_time: 9m}
      - alertname: HaliteSyncFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: a has failed to sync its WAL.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitesyncfailing

  - name: HaliteBackgroundWorkFailing
    input_series:
      - {series: 'halite_background_failures_total{job="halite", instance="a", work="flush"}', values: 0+1x30}
      - {series: 'halite_background_failures_total{job="halite", instance="b", work="flush"}', values: 0 1x30}
    alert_rule_test:
      - {alertname: HaliteBackgroundWorkFailing, eval_time: 14m}
      - alertname: HaliteBackgroundWorkFailing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, work: flush, severity: warning}
            exp_annotations:
              summary: a keeps failing at flush.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitebackgroundworkfailing

  - name: HaliteWritesPushedBack
    input_series:
      - {series: 'halite_writes_pushed_back_total{job="halite", instance="a"}', values: 0+5x30}
      - {series: 'halite_writes_pushed_back_total{job="halite", instance="b"}', values: 0 50x30}
    alert_rule_test:
      - {alertname: HaliteWritesPushedBack, eval_time: 9m}
      - alertname: HaliteWritesPushedBack
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: a cannot keep up with writes.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitewritespushedback

  - name: HaliteSamplesRefused
    input_series:
      - {series: 'halite_remote_write_samples_total{job="halite", instance="a", outcome="refused"}', values: 0+5x30}
      - {series: 'halite_remote_write_samples_total{job="halite", instance="b", outcome="refused"}', values: 0 5x30}
      - {series: 'halite_opentsdb_points_total{job="halite", instance="a", outcome="refused"}', values: 0+5x30}
      - {series: 'halite_opentsdb_points_total{job="halite", instance="b", outcome="refused"}', values: 0x30}
      - {series: 'halite_otlp_points_total{job="halite", instance="a", outcome="accepted"}', values: 0+9x30}
      - {series: 'halite_otlp_points_total{job="halite", instance="b", outcome="accepted"}', values: 0+9x30}
    alert_rule_test:
      - {alertname: HaliteSamplesRefused, eval_time: 14m}
      - alertname: HaliteSamplesRefused
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: a keeps refusing samples, which are lost.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitesamplesrefused

  - name: HaliteIndexNearlyFull
    input_series:
      - {series: 'halite_index_bytes{job="halite", instance="a"}', values: 80x30}
      - {series: 'halite_index_bytes{job="halite", instance="b"}', values: 70x30}
      - {series: 'halite_write_memory_budget_bytes{job="halite", instance="a"}', values: 100x30}
      - {series: 'halite_write_memory_budget_bytes{job="halite", instance="b"}', values: 100x30}
    alert_rule_test:
      - {alertname: HaliteIndexNearlyFull, eval_time: 14m}
      - alertname: HaliteIndexNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: a will soon have no memory for new series.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteindexnearlyfull

  - name: HaliteWALLarge
    input_series:
      - {series: 'halite_wal_bytes{job="halite", instance="a"}', values: 3e9x40}
      - {series: 'halite_wal_bytes{job="halite", instance="b"}', values: 6e8x40}
    alert_rule_test:
      - {alertname: HaliteWALLarge, eval_time: 29m}
      - alertname: HaliteWALLarge
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: The WAL of a is not being freed.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitewallarge

  - name: HaliteQueriesFailing
    input_series:
      - {series: 'halite_queries_total{job="halite", instance="a", kind="range", outcome="ok"}', values: 0+90x30}
      - {series: 'halite_queries_total{job="halite", instance="b", kind="range", outcome="ok"}', values: 0+90x30}
      - {series: 'halite_queries_total{job="halite", instance="a", kind="range", outcome="timeout"}', values: 0+10x30}
      - {series: 'halite_queries_total{job="halite", instance="b", kind="range", outcome="timeout"}', values: 0+1x30}
      - {series: 'halite_queries_total{job="halite", instance="a", kind="range", outcome="error"}', values: 0x30}
      - {series: 'halite_queries_total{job="halite", instance="b", kind="range", outcome="error"}', values: 0+50x30}
    alert_rule_test:
      - {alertname: HaliteQueriesFailing, eval_time: 9m}
      - alertname: HaliteQueriesFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: Over 5% of the queries on a meet a limit.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitequeriesfailing

  - name: HaliteQueriesSlow
    input_series:
      - {series: 'halite_queries_total{job="halite", instance="a", kind="range", outcome="ok"}', values: 0+90x30}
      - {series: 'halite_queries_total{job="halite", instance="b", kind="range", outcome="ok"}', values: 0+90x30}
      - {series: 'halite_slow_queries_total{job="halite", instance="a"}', values: 0+9x30}
      - {series: 'halite_slow_queries_total{job="halite", instance="b"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: HaliteQueriesSlow, eval_time: 14m}
      - alertname: HaliteQueriesSlow
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: Over 5% of the queries on a are slow.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitequeriesslow

  - name: HaliteInternalErrors
    input_series:
      - {series: 'halite_http_request_duration_seconds_count{job="halite", instance="a", route="GET /api/v1/query", code="500"}', values: 0+1x30}
      - {series: 'halite_http_request_duration_seconds_count{job="halite", instance="b", route="GET /api/v1/query", code="500"}', values: 0x30}
      - {series: 'halite_http_request_duration_seconds_count{job="halite", instance="a", route="GET /api/v1/query", code="400"}', values: 0x30}
      - {series: 'halite_http_request_duration_seconds_count{job="halite", instance="b", route="GET /api/v1/query", code="400"}', values: 0+9x30}
    alert_rule_test:
      - {alertname: HaliteInternalErrors, eval_time: 4m}
      - alertname: HaliteInternalErrors
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: a keeps answering with 500.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteinternalerrors

  - name: HaliteReloadFailed
    input_series:
      - {series: 'halite_last_reload_successful{job="halite", instance="a"}', values: 1x30}
      - {series: 'halite_last_reload_successful{job="halite", instance="b"}', values: 1x30}
      - {series: 'halite_write_rules_last_reload_successful{job="halite", instance="a"}', values: 0x30}
      - {series: 'halite_write_rules_last_reload_successful{job="halite", instance="b"}', values: 1x30}
    alert_rule_test:
      - {alertname: HaliteReloadFailed, eval_time: 9m}
      - alertname: HaliteReloadFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: a could not load a changed file, and keeps its old settings.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitereloadfailed

  - name: HaliteTableNearSeriesLimit
    input_series:
      - {series: 'halite_table_active_series{job="halite", instance="a", pod="a", table="team"}', values: 50x30}
      - {series: 'halite_table_active_series{job="halite", instance="b", pod="b", table="team"}', values: 45x30}
      - {series: 'halite_table_active_series{job="halite", instance="a", pod="a", table="roomy"}', values: 40x30}
      - {series: 'halite_table_active_series{job="halite", instance="b", pod="b", table="roomy"}', values: 40x30}
      - {series: 'halite_table_limit{job="halite", instance="a", pod="a", table="team", limit="active_series"}', values: 100x30}
      - {series: 'halite_table_limit{job="halite", instance="b", pod="b", table="team", limit="active_series"}', values: 100x30}
      - {series: 'halite_table_limit{job="halite", instance="a", pod="a", table="roomy", limit="active_series"}', values: 100x30}
      - {series: 'halite_table_limit{job="halite", instance="b", pod="b", table="roomy", limit="active_series"}', values: 100x30}
    alert_rule_test:
      - {alertname: HaliteTableNearSeriesLimit, eval_time: 14m}
      - alertname: HaliteTableNearSeriesLimit
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: halite, table: team, severity: warning}
            exp_annotations:
              summary: The table team has over 90% of the series that it may.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitetablenearserieslimit

  - name: HaliteTableLimited
    input_series:
      - {series: 'halite_table_samples_refused_total{job="halite", instance="a", pod="a", table="team"}', values: 0x30}
      - {series: 'halite_table_samples_refused_total{job="halite", instance="b", pod="b", table="team"}', values: 0x30}
      - {series: 'halite_table_writes_throttled_total{job="halite", instance="a", pod="a", table="team"}', values: 0+1x30}
      - {series: 'halite_table_writes_throttled_total{job="halite", instance="b", pod="b", table="team"}', values: 0x30}
    alert_rule_test:
      - {alertname: HaliteTableLimited, eval_time: 9m}
      - alertname: HaliteTableLimited
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: halite, table: team, severity: warning}
            exp_annotations:
              summary: A limit of the table team keeps turning writes away.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitetablelimited

  - name: HaliteRegionsUnserved
    input_series:
      - {series: 'halite_cluster_unserved_regions{job="halite", instance="a", pod="a"}', values: 0x9 4x9}
      - {series: 'halite_cluster_unserved_regions{job="halite", instance="b", pod="b"}', values: 0x9 4x9}
    alert_rule_test:
      - {alertname: HaliteRegionsUnserved, eval_time: 10m}
      - alertname: HaliteRegionsUnserved
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: halite, severity: critical}
            exp_annotations:
              summary: Some regions have no server.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteregionsunserved

  - name: HaliteLeaseLost
    input_series:
      - {series: 'halite_cluster_lease_valid{job="halite", instance="a"}', values: 1x9 0x9}
      - {series: 'halite_cluster_lease_valid{job="halite", instance="b"}', values: 1x19}
    alert_rule_test:
      - {alertname: HaliteLeaseLost, eval_time: 10m}
      - alertname: HaliteLeaseLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: critical}
            exp_annotations:
              summary: a has no lease, and serves nothing.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteleaselost

  - name: HaliteServerRejoining
    input_series:
      - {series: 'halite_cluster_rejoins_total{job="halite", instance="a"}', values: 0x9 1x9 2x9 3x9}
      - {series: 'halite_cluster_rejoins_total{job="halite", instance="b"}', values: 0x9 1x29}
    alert_rule_test:
      - {alertname: HaliteServerRejoining, eval_time: 29m}
      - alertname: HaliteServerRejoining
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: a keeps losing its regions.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#haliteserverrejoining

  - name: HaliteHandOversFailing
    input_series:
      - {series: 'halite_cluster_hand_over_failures_total{job="halite", instance="a"}', values: 0+1x30}
      - {series: 'halite_cluster_hand_over_failures_total{job="halite", instance="b"}', values: 0 1x30}
    alert_rule_test:
      - {alertname: HaliteHandOversFailing, eval_time: 9m}
      - alertname: HaliteHandOversFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: halite, instance: a, severity: warning}
            exp_annotations:
              summary: a keeps failing to open or close a region.
              runbook_url: https://github.com/halitedb/halite/blob/main/docs/runbook.md#halitehandoversfailing
