#!/bin/bash
# Runs every scenario behind docs/performance.md, for `make bench-all`, and goes on after a failure.
#
#   all.sh [-small] [NAME...]    -small tries each in seconds; names choose among them
#
# Each one's output goes to a file in $RESULTS (bin/results).
set -u
cd "$(dirname "$0")/.." || exit
results=${RESULTS:-bin/results}
two='-servers halite,victoria-metrics'

# The headline figures come first. Name | target | flags | flags for -small
scenarios="
ingest|ingest||-hosts 2 -scrapes 3
read|read||-hosts 4 -scrapes 60 -duration 1s
size|size||-hosts 1 -jobs node
interfaces|interfaces||-hosts 1 -scrapes 2 -duration 10ms
shapes|shapes||-series 100 -scrapes 100
query-120|query|-hosts 120 $two|-hosts 4 -scrapes 60
query-more|query-more||-hosts 4 -scrapes 60
crash|crash|-servers halite|-scrapes 2
scale|scale||-series 30000 -scrapes 3
cluster|cluster||-series 10000 -scrapes 10 -duration 1s
tenants|tenants||-hosts 2 -duration 1s
rows|rows||-hosts 1 -scrapes 60
opentsdb-query|opentsdb-query||-hosts 2 -scrapes 240
histograms|histograms||-series 80 -scrapes 20
auth|auth||-hosts 1 -scrapes 4
disturb|disturb||-hosts 2 -scrapes 40 -duration 1s -rate 10
overload|overload||-hosts 1 -scrapes 20 -duration 1s
lookup|lookup||-series 20000 -scrapes 3
thin|thin||-hosts 1 -jobs node
ui|ui||
lifecycle|lifecycle||-lifecycle.days 9 -lifecycle.targets 10 -lifecycle.years 0.1"

small=false
[ "${1:-}" != -small ] || { small=true && shift; }
mkdir -p "$results" || exit
outputs=() failed=()
trap 'kill $! 2>/dev/null; exit 130' INT TERM

while IFS='|' read -r name target flags fewer; do
	[[ -n $name && ($# == 0 || " $* " == *" $name "*) ]] || continue
	! $small || flags+=" $fewer"
	output=$results/$name.txt began=$SECONDS outcome=done
	# The time limit keeps one that hangs from taking the others' turn.
	timeout -k 10 "${LIMIT:-8m}" make --no-print-directory -o build "bench-$target" ARGS="$flags" >"$output" 2>&1 </dev/null &
	wait $! || { outcome=FAILED && failed+=("$name"); }
	outputs+=("$output")
	printf '%-15s %-6s in %4d s; %2d min so far\n' "$name" $outcome $((SECONDS - began)) $((SECONDS / 60))
done <<<"$scenarios"

[ ${#outputs[@]} != 0 ] || { echo "No scenario is named $*" >&2 && exit 2; }
echo
grep -H -o 'RESULT .*' "${outputs[@]}" | sed -E 's|^.*/([^/]*)\.txt:RESULT |RESULT \1/|' | tee "$results/RESULTS"
[ ${#failed[@]} = 0 ] || { echo "Failed: ${failed[*]}. See $results." >&2 && exit 1; }
