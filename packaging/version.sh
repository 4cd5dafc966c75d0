#!/bin/sh
# Prints the version of the checkout: from its latest tag, or else from its commit's time and hash, as the go command would.
cd "$(dirname "$0")/.." || exit
if [ ! -e .git ] || ! commit=$(git describe --always --exclude '*' --abbrev=12 --dirty=+dirty 2>/dev/null); then
	echo v0.0.0-unknown
elif ! git describe --tags --match 'v[0-9]*' --dirty=+dirty 2>/dev/null; then
	TZ=UTC git log -1 --no-show-signature --date=format-local:%Y%m%d%H%M%S --format="v0.0.0-%cd-$commit"
fi
