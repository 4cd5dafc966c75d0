#!/bin/bash
# Installs Debian's Chromium, unless there is one on PATH or in $CHROMIUM.
set -eu
command -v "${CHROMIUM:-chromium}" >/dev/null || { apt-get update && apt-get install -y --no-install-recommends chromium; }
