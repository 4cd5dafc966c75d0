// Package kernel evaluates PromQL on one series at a time, column by column.
//
// An [Evaluator] turns a series' samples into a [Row], which has one value per
// step of a [Grid]. A [Stage] turns a Row into another. An [Accumulator] or a
// [Ranking] reduces many Rows to few.
//
// Kernels cover what is common. Whatever would make Prometheus warn, fail or
// depend on a detail that is not modelled here yields [ErrUnusual], and the
// caller leaves that expression to Prometheus' own engine.
//
// Nothing here is safe for concurrent use: each goroutine builds its own from
// the plain descriptions [Call] and [Op].
package kernel

import "errors"

// ErrUnusual reports input that only the upstream engine evaluates correctly.
var ErrUnusual = errors.New("left to the upstream engine")
