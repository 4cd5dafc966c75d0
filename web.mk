.PHONY: ui lint-ui test-ui bench-ui

WEB_PACKAGES := web/node_modules/.package-lock.json
WEB_BUNDLE   := web/static/app/index.html

$(WEB_PACKAGES): web/package-lock.json
	cd web && npm ci

$(WEB_BUNDLE): $(WEB_PACKAGES) web/index.html web/vite.config.ts $(shell find web/src)
	cd web && npm run build

ui: $(WEB_BUNDLE) ## Build the UI, for the next binary to embed

lint-ui: $(WEB_PACKAGES)
	cd web && npm run lint

test-ui: ui build ## Install Chromium, and test the UI in it
	e2e/tools/chromium.sh
	cd web && npm test

bench-ui: ui build
	e2e/tools/chromium.sh
	cd web && npm run bench

lint: lint-ui
test-e2e: test-ui

# The server must still build where the UI cannot. The version is the least that Vite runs on.
HAS_NODE := $(shell command -v npm >/dev/null && \
	node -p '"20.19".localeCompare(process.versions.node, "en", {numeric: true}) <= 0')

ifeq ($(HAS_NODE),true)
build: ui
else
.PHONY: no-ui
build: no-ui
no-ui:
	@echo "Building without the UI, which needs Node.js 20.19 or later, and npm."
endif
