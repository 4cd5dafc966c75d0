// Package bitstream writes and reads numbers that need not end on a byte.
//
// Bits fill each byte from its lowest to its highest, and a field of several
// bits starts with its lowest. The last byte is padded with zeros. Five kinds of
// field are built on that:
//
//	bit      one bit; 1 is true
//	small    v+1 has n+1 bits:  | n zeros | 1 | the low n bits of v+1 |     n ≤ 27
//	uint     v has n bits:      | n (small) | the low n-1 bits of v |       n ≤ 64
//	int      the uint of 2v if v ≥ 0, else of -2v-1 ("zigzag")
//	section  | length in bits (uint) | that many bits |
package bitstream
