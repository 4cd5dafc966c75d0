// Package remotewrite receives Prometheus remote write, versions 1.0 and 2.0.
//
// A message is decoded in place, into a pooled regions.Batch. Labels are not
// parsed on the way: each series gets a 128-bit key, and storage asks for its
// labels only if it does not know the key. Equal keys must mean equal labels:
//
//	1.0: a seeded hash of the series' label fields, byte for byte as sent
//	2.0: a sum over its labels, each a product of two symbols' seeded hashes,
//	     since the references themselves mean nothing outside one request
//
// Metadata is keyed likewise, once for each metric of a request, and read only
// if package metadata does not know the key.
//
// The seeds are random, secret and different for the two versions.
//
// A body that is not a well-formed message stores nothing. A well-formed one
// may hold series or samples that are refused; all the others are stored.
package remotewrite
