// Package e2e tests the halite binary, built without cgo, as its users run it
// and beside real Prometheus. The tests need the build tag e2e, and prometheus
// and promtool on the PATH; "make test-e2e" sees to both.
package e2e
