package codec

import "slices"

// AppendRepeat appends n copies of v to dst.
func AppendRepeat[T any](dst []T, v T, n int) []T {
	dst = slices.Grow(dst, n)[:len(dst)+n]
	fill(dst[len(dst)-n:], v)
	return dst
}

// fill sets every element of dst to v, mostly by copying, which is vectorised.
func fill[T any](dst []T, v T) {
	const byHand = 32
	for i := range dst[:min(len(dst), byHand)] {
		dst[i] = v
	}
	for done := byHand; done < len(dst); done *= 2 {
		copy(dst[done:], dst[:done])
	}
}

// resized returns n elements of any value, in the memory of s if that is enough.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
