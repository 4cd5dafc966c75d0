#!/bin/bash
# Installs vmagent and vmalert, at the version of VictoriaMetrics that bench/peers.sh installs.
set -eu
version=$(sed -n 's|.*app/victoria-metrics@\(v[0-9.]*\).*|\1|p' "$(dirname "$0")/../../bench/peers.sh")
for program in vmagent vmalert; do
	[ -x "$TOOLS/$program" ] || GOBIN=$TOOLS go install "github.com/VictoriaMetrics/VictoriaMetrics/app/$program@$version"
done
