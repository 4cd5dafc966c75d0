// Package rowsv1 is version 1 of the gRPC service halite.rows.v1.Rows, generated
// from rows.proto. Most Go programs want package client instead.
package rowsv1

//go:generate go -C ../internal/protogen run . ../../.. client/rowsv1/rows.proto
