// Package compat tests the promise that stored data opens, whole, in every later
// release, and that an older release leaves newer data alone.
//
// Each folder of testdata was written by the release that froze its format:
//
//	directory/      a data directory after a crash
//	bucket/         a bucket after a crash, with a backup in progress
//	backup/         a backup
//	contents.txt    what each of the three holds
//
// A folder is never changed. For a new format, add one:
//
//	go test ./compat -freeze v2
package compat
