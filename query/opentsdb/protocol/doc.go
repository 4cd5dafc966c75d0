// Package protocol holds what OpenTSDB's writes and reads have in common: the
// alphabet of names, and the form of replies and errors.
package protocol
