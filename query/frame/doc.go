// Package frame evaluates the PromQL operators that need several series at
// once: aggregation, vector matching and histogram_quantile.
//
// Where Prometheus regroups the series at every step, these operators match
// labels once and then work on whole rows. None modifies its operands, so after
// [kernel.ErrUnusual] the caller can still hand those to the upstream engine.
package frame
