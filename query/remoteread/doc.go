// Package remoteread answers Prometheus remote read, sampled and streamed.
//
// Each server encodes the series of its regions straight from their columns, and
// gives them in order of labels. It sorts one metric at a time and encodes a few
// series at a time, so its memory does not grow with the reply. The server that
// was asked merges those streams and frames them.
//
//	streamed: | length (uvarint) | CRC-32C (4, big-endian) | ChunkedReadResponse | ...
//	sampled:  one snappy block that holds a ReadResponse
package remoteread
