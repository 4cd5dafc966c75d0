.PHONY: cluster test-cluster

cluster: build ## Start etcd, an S3 server and three Halite servers on loopback; Ctrl-C stops them
	@cluster/local/run.sh ./halite halite-cluster

test-cluster: build ## Install etcd and an S3 server, and run the fault tests on them
	cluster/local/service.sh install
	$(GO) test -tags e2e -count=1 -parallel 3 -timeout 15m ./cluster/e2e
