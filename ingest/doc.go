// Package ingest holds what the wire formats share: receiving a request body
// under a memory budget, and the Sink that takes the regions.Batch made from it.
// The sub-packages are the formats, and the Sink's steps: rules, replica and delta.
//
// A request passes through two stages, which draw on separate parts of the
// Budget. While its body arrives, it is charged for the bytes sent so far and
// never waits. Once the body is whole, it waits its turn for the memory to
// decode it. So a slow sender holds little, and nothing that others queue for.
package ingest
