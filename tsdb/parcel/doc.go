// Package parcel is the form in which whole series travel to and from the halite
// command. It keeps every bit, and costs little more than a copy to write or read.
//
//	parcel: | version (1) | entry ... |
//	entry:  | family (1) | len | label set | n | n times | m | m values (8 each) | plain (1) | n extras, unless plain |
//	extra:  | kind (1) | start | integer, if it is one | len, blob, if it has one |
//
// Lengths are uvarints and other integers varints. A time is the change in the
// step from the time before. Values are little-endian, and the last of them repeats
// to the end, as most series are constant.
package parcel
