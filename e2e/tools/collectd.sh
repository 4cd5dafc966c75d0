#!/bin/bash
# Installs collectd, without the service that Debian's package of that name would start.
set -eu
[ -x /usr/sbin/collectd ] || { apt-get update && apt-get install -y --no-install-recommends collectd-core; }
