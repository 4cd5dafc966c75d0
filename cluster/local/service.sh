#!/bin/bash
# Runs what a cluster stands on, on loopback only: for `make cluster`, the fault tests and the benchmark.
#
#   service.sh install
#   service.sh etcd DIR PORT [FLAG...]   takes PORT and the next
#   service.sh s3 DIR PORT               takes PORT and the next seven; its keys are the AWS_* variables
#   service.sh bucket PORT NAME          waits for that S3 server, and makes a bucket in it
set -euo pipefail

tools=${XDG_CACHE_HOME:-$HOME/.cache}/halite-cluster
PATH=$PATH:$tools/etcd/bin:$tools/seaweedfs/bin

# install PROGRAM PACKAGE
install() {
	command -v "$1" >/dev/null && return
	if ! command -v micromamba >/dev/null; then
		echo "$1 is not on the PATH: install $2, or micromamba to have it fetched from conda-forge." >&2
		exit 1
	fi
	echo "Installing $2 from conda-forge into $tools" >&2
	micromamba create --quiet --yes --prefix "$tools/$2" --override-channels --channel conda-forge "$2" >&2
}

case ${1:-} in
install)
	install etcd etcd
	install weed seaweedfs
	;;
etcd)
	dir=$2 client=${ETCD_SCHEME:-http}://127.0.0.1:$3 peer=http://127.0.0.1:$(($3 + 1))
	shift 3
	unset ETCD_SCHEME
	exec etcd --data-dir "$dir" --listen-client-urls "$client" --advertise-client-urls "$client" \
		--listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" "$@"
	;;
s3)
	mkdir -p "$2"
	cd "$2" # the path of a socket must be short
	exec weed -logtostderr server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none -master.telemetry=false \
		-s3 -s3.port="$3" -s3.port.grpc=$(($3 + 1)) -s3.port.iceberg=0 -s3.localSocket=s3.sock \
		-master.port=$(($3 + 2)) -master.port.grpc=$(($3 + 3)) -master.volumeSizeLimitMB=1024 \
		-volume.port=$(($3 + 4)) -volume.port.grpc=$(($3 + 5)) -volume.max=64 -volume.preStopSeconds=0 \
		-filer.port=$(($3 + 6)) -filer.port.grpc=$(($3 + 7)) -filer.localSocket=filer.sock
	;;
bucket)
	put() {
		curl --silent --noproxy '*' --max-time 5 --output /dev/null --write-out '%{http_code}' --request PUT \
			--aws-sigv4 aws:amz:us-east-1:s3 --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
			--header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@"
	}
	url=http://127.0.0.1:$2/$3
	# SeaweedFS takes a first object, and then stalls for some seconds.
	for ((stored = 0; stored < 3; )); do
		if [[ $(put "$url") == @(200|409) && $(put --data-binary ready "$url/ready") == 200 ]]; then
			stored=$((stored + 1))
		elif ((SECONDS > 180)); then
			echo "The S3 server on port $2 has not started." >&2
			exit 1
		fi
		sleep 0.3
	done
	;;
*)
	sed -n 's/^#   /usage: /p' "$0" >&2
	exit 2
	;;
esac
