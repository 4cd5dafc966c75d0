#!/bin/bash
# Installs grpcurl.
set -eu
command -v grpcurl >/dev/null || GOBIN=$TOOLS go install github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.3
