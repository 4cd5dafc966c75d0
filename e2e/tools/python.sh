#!/bin/bash
# Installs Python, which runs the example of docs/data-model.md.
set -eu
command -v python3 >/dev/null || { apt-get update && apt-get install -y python3; }
