#!/bin/sh
# The manual sends OpenTSDB's lines with OpenBSD's netcat.
set -eu
command -v nc.openbsd >/dev/null || { apt-get update -qq && apt-get install -y -qq netcat-openbsd; }
