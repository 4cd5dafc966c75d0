.PHONY: dist

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist

dist: ui ## Build archives and Debian packages for PLATFORMS in dist/; needs Node.js, GNU tar and dpkg-deb
	set -e; binaries=$$(mktemp -d); trap 'rm -r "$$binaries"' EXIT; \
		for platform in $(PLATFORMS); do \
			GOOS=$${platform%/*} GOARCH=$${platform#*/} $(BUILD) -o "$$binaries/halite" ./cmd/halite; \
			packaging/pack.sh "$$binaries/halite" $$platform '$(VERSION)' '$(DIST)'; \
		done
	cd '$(DIST)' && sha256sum halite_* > SHA256SUMS
