#!/bin/bash
# Builds Prometheus' suite for remote-write receivers. It consists of test files, so it cannot be installed.
set -eu
[ -x "$TOOLS/remote-write-compliance" ] && exit
suite=github.com/prometheus/compliance/remotewrite@v0.0.0-20260223092825-818283e1171e
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
go mod download "$suite"
source=$(go env GOMODCACHE)/$suite
install -m 600 "$source"/go.{mod,sum} "$source"/receiver/*.go .
# The suite sets a field that the Prometheus in its own go.mod has dropped. This is the last release to have it.
go mod edit -require github.com/prometheus/prometheus@v0.307.3
go test -mod=mod -vet=off -c -o "$TOOLS/remote-write-compliance" .
