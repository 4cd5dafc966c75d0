// Package sample is the data model that every layer shares: a sample, a column
// of samples, and the one rule that settles two writes to the same instant.
//
// Values are compared by their bits, so NaN payloads and the sign of zero count.
package sample
