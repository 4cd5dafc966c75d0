#!/bin/bash
# Installs the peers that the benchmark measures, once, and prints the folder that holds them.
# With the argument "all", also the backup programs, which only the benchmark needs.
set -eu
export GOBIN=${PEERS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/halite-peers}
[ -x "$GOBIN/victoria-metrics" ] || go install github.com/VictoriaMetrics/VictoriaMetrics/app/victoria-metrics@v1.151.0 >&2
[ -x "$GOBIN/promtool" ] || go install -tags remove_all_sd github.com/prometheus/prometheus/cmd/{prometheus,promtool}@v0.316.0 >&2
[ "${1:-}" != all ] || [ -x "$GOBIN/vmrestore" ] || go install github.com/VictoriaMetrics/VictoriaMetrics/app/{vmbackup,vmrestore}@v1.151.0 >&2
echo "$GOBIN"
