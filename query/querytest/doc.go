// Package querytest supports differential tests of PromQL evaluation. From a
// seed it makes awkward data and random queries, and it holds results against
// those of Prometheus' own engine on Prometheus' own storage.
package querytest
