#!/bin/bash
# Installs the S3 server that the cluster's own tests use.
exec "$(dirname "$0")/../../cluster/local/service.sh" install
