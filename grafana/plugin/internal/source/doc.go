// Package source answers Grafana's calls for one Halite data source.
//
// Rows and notes come by gRPC through the Go client, and all else from the HTTP
// API. Every call is a read of the one table that the settings name, and no
// caller chooses a path, so a viewer cannot use the token for anything else.
//
// Alerts are evaluated without the browser. So whatever a query needs beyond
// dashboard variables, such as its step and $__rate_interval, is worked out here.
package source
