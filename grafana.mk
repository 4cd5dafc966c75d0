.PHONY: grafana lint-grafana test-grafana

# The systems on which Grafana is to run the plug-in, such as 'linux/amd64 linux/arm64'.
GRAFANA_PLATFORMS ?= $(shell $(GO) env GOOS)/$(shell $(GO) env GOARCH)

PLUGIN          := grafana/plugin
PLUGIN_ID       := halitedb-halite-datasource
PLUGIN_PACKAGES := $(PLUGIN)/node_modules/.package-lock.json

$(PLUGIN_PACKAGES): $(PLUGIN)/package-lock.json
	cd $(PLUGIN) && npm ci --loglevel=error

grafana: $(PLUGIN_PACKAGES) ## Build Grafana's Halite plug-in as a zip in bin/; needs Node.js
	cd $(PLUGIN) && npm run build
	set -e; for platform in $(GRAFANA_PLATFORMS); do \
		export GOOS=$${platform%/*} GOARCH=$${platform#*/} CGO_ENABLED=0; \
		$(GO) -C $(PLUGIN) build -ldflags=-s -o dist/$(PLUGIN_ID)/gpx_halite_$${GOOS}_$$GOARCH$$($(GO) env GOEXE) ./cmd/gpx_halite; \
	done
	cp LICENSE $(PLUGIN)/dist/$(PLUGIN_ID)/
	mkdir -p bin
	$(GO) -C $(PLUGIN) run ./cmd/pack dist > bin/$(PLUGIN_ID).zip

lint-grafana: $(PLUGIN_PACKAGES)
	cd $(PLUGIN) && npm run lint

# Without cgo, the tests use what was compiled for the zip.
test-grafana: grafana build ## Test the plug-in's editors, and its zip against ./halite
	cd $(PLUGIN) && npm test
	e2e/tools/openssl.sh
	CGO_ENABLED=0 $(GO) -C $(PLUGIN) test -tags e2e -count=1 -timeout 5m ./...

lint: lint-grafana
test-e2e: test-grafana
