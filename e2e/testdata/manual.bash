# What TestManual runs before a page's commands. It sets HALITE_LISTEN, HALITE_URL, REPOSITORY and SCRATCH.
set -euo pipefail
trap stop_server EXIT

binary=$(command -v halite)
server=

# start_server stands for a terminal of its own: it ends the last server, and returns once the new one says that it is ready.
start_server() {
	stop_server
	: > "$SCRATCH/log"
	"$@" >> "$SCRATCH/log" 2>&1 &
	server=$!
	until grep -q 'msg=ready' "$SCRATCH/log"; do
		kill -0 "$server" || { cat "$SCRATCH/log" >&2; return 1; }
		sleep 0.05
	done
}

stop_server() {
	[[ -n $server ]] || return 0
	local pid=$server
	server=
	kill "$pid"
	wait "$pid" || [[ $? == 143 ]] # make passes the signal on, waits, and then dies of it
}

# So that no page signals a server that is not its own.
pidof() { echo "$server"; }

run_halite() {
	case $2 in
	serve) start_server "$@" ;;
	query | get | scan)
		"$@" 2>&1 | tee "$SCRATCH/found"
		if grep -Eq '^No .* match' "$SCRATCH/found"; then return 1; fi
		;;
	*) "$@" ;;
	esac
}
halite() { run_halite "$binary" "$@"; }

# ALSO is a status that the command's comment allows.
curl() {
	local status
	status=$(command curl --disable --silent --show-error --noproxy '*' --output "$SCRATCH/found" --write-out '%{http_code}' "$@")
	cat "$SCRATCH/found"
	[[ $status == 2?? || $status == "${ALSO:-}" ]] && ! grep -q '"result":\[\]' "$SCRATCH/found"
}

make() {
	if [[ $* == run ]]; then
		start_server env make --file "$REPOSITORY/Makefile" --include-dir "$REPOSITORY" --assume-old build run LISTEN="$HALITE_LISTEN"
	else
		command make --directory "$REPOSITORY" --dry-run "$@" > /dev/null
	fi
}

# What the pages take for granted: a server with some samples, and files to import.
ln -s "$binary" halite
now=$(date +%s)
for series in 'up{job="api",instance="a:80"} 1' 'up{job="old"} 1' 'node_load1{job="node"} 4.5'; do
	printf '%s %s\n' "$series" 1772366400 "$series" $((now - 600)) "$series" "$now"
done > metrics.om
echo '# EOF' >> metrics.om
printf 'time,room,value\n2026-03-01 12:00,hall,19.5\n' > readings.csv
halite serve
halite import metrics.om
halite export --file dump.jsonl.gz

# So that a failure follows its command in the output.
set -v
