// Package e2e tests clusters of real Halite processes on a real etcd and a real S3
// server. Its tests have the build tag e2e; `make test-cluster` runs them.
//
// Every connection of a server goes through a proxy that the test can break. No
// test says how long anything may take: on a busy machine leases lapse by
// themselves, and all that is asserted must hold then too.
package e2e
