// Package rowsapi serves the service of client/rowsv1, by gRPC and as JSON.
// Both go through the same messages and the same calls. Reads are answered by
// package rows, and a Put becomes a batch like any other write.
package rowsapi
