#!/bin/sh
# Makes a token for each client at the first start, and gives Grafana's to its data sources.
#
#   credentials.sh DIR DATASOURCES    DIR has a folder for each service, which only that service mounts
set -eu
cd "$1"

# token FILE NAME GRANT...
token() {
	file=$1
	shift
	[ -s "$file" ] || halite token "$@" --auth-file halite/auth.yaml > "$file"
}
token halite/ops.token ops --role operator
token prometheus/token prometheus --write default --role monitor
token grafana/token grafana --read default

sed "s|^    url: .*|    url: http://halite:4242\\
    basicAuth: true\\
    basicAuthUser: grafana\\
    secureJsonData: {basicAuthPassword: $(cat grafana/token)}|" "$2" > grafana/halite.yaml

# Each service runs as a user of its own.
chmod 644 ./*/*
