#!/bin/bash
# run.sh HALITE DIR runs a cluster of three on loopback until it is interrupted. DIR keeps its data and logs.
set -euo pipefail
halite=$1 dir=$2 service=$(dirname "$0")/service.sh
port=${PORT:-4242}
etcd_port=$((port + 20)) s3_port=$((port + 22))
export AWS_ACCESS_KEY_ID=halite AWS_SECRET_ACCESS_KEY=halite-on-loopback AWS_REGION=us-east-1
unset AWS_SESSION_TOKEN

"$service" install
mkdir -p "$dir"

# Each program gets a process group of its own, so that Ctrl-C reaches only this
# script, and the servers can flush before their bucket goes.
set -m
servers=() services=()
# end TENTHS PID... gives processes that many tenths of a second to stop by themselves.
end() {
	local left=$1
	shift
	kill "$@" || true
	while ((left--)) && kill -0 "$@"; do sleep 0.1; done
	kill -KILL "$@" || true
} 2>/dev/null
stop() {
	trap '' INT TERM HUP
	echo "Stopping." || true
	end 300 "${servers[@]}"
	end 20 "${services[@]}" # SeaweedFS would linger for half a minute
	wait 2>/dev/null
}
trap stop EXIT
trap 'exit 0' INT TERM HUP

# await NAME PID COMMAND... repeats the command until it succeeds, or the process has ended.
await() {
	until "${@:3}" >/dev/null 2>&1; do
		sleep 0.2
		kill -0 "$2" 2>/dev/null || break
	done
	kill -0 "$2" 2>/dev/null && return
	echo "$1 has stopped. If a port is taken, try: make cluster PORT=5242" >&2
	tail -n 5 "$dir/$1.log" >&2
	exit 1
}
answers() { curl --silent --noproxy '*' --max-time 2 "$@"; }

echo "Starting etcd and SeaweedFS."
"$service" etcd "$dir/etcd" $etcd_port </dev/null &>"$dir/etcd.log" &
services+=($!)
"$service" s3 "$dir/s3" $s3_port </dev/null &>"$dir/s3.log" &
services+=($!)
set +m
await s3 "${services[1]}" answers "http://127.0.0.1:$s3_port"
await etcd "${services[0]}" answers --fail "http://127.0.0.1:$etcd_port/health"
"$service" bucket $s3_port halite

member=(--bucket s3://halite/data --s3-endpoint "http://127.0.0.1:$s3_port" --etcd "http://127.0.0.1:$etcd_port")
set -m
for i in 1 2 3; do
	"$halite" serve --listen "127.0.0.1:$((port + i - 1))" --data-dir "$dir/cache-$i" --self-monitor "${member[@]}" </dev/null &>"$dir/server-$i.log" &
	servers+=($!)
done
set +m
for i in 1 2 3; do
	await "server-$i" "${servers[i - 1]}" answers --fail "http://127.0.0.1:$((port + i - 1))/-/ready"
done

cat <<TEXT

Three servers answer on 127.0.0.1, at ports $port, $((port + 1)) and $((port + 2)). Data and logs are in $dir; Ctrl-C stops it all.
In another terminal, try:

    export HALITE_URL=http://127.0.0.1:$port
    $halite status
    $halite region list
    $halite query 'sum(process_resident_memory_bytes)'
    kill -9 ${servers[2]}    # the third server; watch its regions move

To add a server:

    AWS_ACCESS_KEY_ID=$AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY=$AWS_SECRET_ACCESS_KEY $halite serve --listen 127.0.0.1:$((port + 3)) --data-dir $dir/cache-4 \\
        ${member[*]}

TEXT
wait "${services[@]}"
