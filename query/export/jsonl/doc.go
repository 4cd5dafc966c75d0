// Package jsonl spells the parts of Halite's JSON lines that export and import
// must agree on. docs/import-export.md specifies the format.
package jsonl

// Version is the value of the key "begin", which marks an export's first line.
const Version = 1
