// Package fragment evaluates the part of a query that runs inside the regions.
//
// A [Fragment] is a selector, the functions that apply to each of its series,
// and perhaps an aggregation. [Fragment.Run] streams the regions' series through
// it and yields [Partial] results, which [Fragment.Merge] combines into a frame.
// Both types are plain data: nothing in a Partial refers to a region, so it does
// not matter on which server or goroutine it was computed.
package fragment
