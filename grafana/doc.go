// Package grafana holds files for Grafana and Prometheus to load. Its tests replay
// the requests of Grafana's built-in data sources, as provisioned here, on a real server.
package grafana
