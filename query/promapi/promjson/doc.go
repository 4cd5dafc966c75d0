// Package promjson writes query results in the JSON of Prometheus' HTTP API.
//
// A large reply is almost all points, so the package is built around writing
// one point in a few nanoseconds: straight into a buffer that is known to have
// room, with the text of its time copied from the series before, and its value
// formatted eight digits at a time. The text is the same as Prometheus', and
// every value parses back to the same bits.
package promjson
