// Package e2e unpacks the plug-in's zip, starts its back end as Grafana does, and
// has it call a real Halite. It needs the build tag e2e; "make test-grafana" builds both.
package e2e
