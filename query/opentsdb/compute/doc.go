// Package compute evaluates one of OpenTSDB's sub-queries.
//
// The order is OpenTSDB's: select series, group them, downsample each, take each
// one's rate, interpolate and aggregate, and clip to the range. All but the last
// step see a window of whole hours around the range.
//
// A coprocessor does the steps for single series inside the regions. The result of
// a group has a point wherever any member has one, and the other members give a
// stand-in there. So a region can aggregate only if it knows those times:
//
//   - With downsampling they are among the buckets' starts. Each worker folds its
//     series into totals for all buckets, and notes which had a real point.
//   - Otherwise, and for aggregators such as the median that need all values at
//     once, the series themselves go to the query's server.
//
// Without downsampling and rate, a time at which all that is needed is an integer
// is worked out in int64, which wraps and truncates. All else is float64.
//
// Stale markers, other NaNs and native histograms are not points here. A NaN
// within this package is an empty bucket.
package compute
