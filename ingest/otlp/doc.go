// Package otlp receives OpenTelemetry metrics, over HTTP and gRPC, and names
// them as Prometheus does.
//
// A message is decoded in place; JSON is first rewritten as protobuf. Nothing is
// translated on the way. Each series gets a 128-bit key, a seeded hash of what
// its labels will be made from, byte for byte as sent:
//
//	resource (and scope) + metric name, unit and type → attributes → part and bound
//
// Storage asks for the labels of those keys only that it does not know.
//
// A body that is not a well-formed message stores nothing. A well-formed one may
// hold points that are rejected; all the others are stored.
package otlp
