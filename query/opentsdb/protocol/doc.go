// Package protocol holds what OpenTSDB's writes and reads have in common: the
// alphabet of names, the encodings of a body, and the form of replies and errors.
package protocol
