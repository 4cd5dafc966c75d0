// Package codec stores sequences of integers, timestamps and floats exactly, in
// few bits, so that any part of one can be read without the rest.
//
// The layouts below are made of the fields of package bitstream; a number in
// parentheses is a width in bits, and [x] is present only in some cases. Integer
// arithmetic wraps at 64 bits. The number of values, n, is known to the reader.
// The run that holds these bytes gives them a version and a checksum.
// docs/tile-format.md says how the encoder chooses among the layouts.
//
// # Codes
//
// A code says how each number of a list is written. A number is centre + step × s.
//
//	fixed:  | centre (int) | 0 | width (small) | [step, if width > 0] |
//	binned: | centre (int) | 1 | k (uint) | m (small) | first bin (int) | table | step |
//	step:   | 0 | for 1, or  | 1 | z (small) | q (uint) |  for (2q+1) × 2^z
//
// In a fixed code, s is an unsigned field of that width. In a binned one it is
// the prefix code of its bin and then r raw bits, which are added to the bin's
// lowest member. For bin b, let i = max(b, -1-b), d = max(0, i/2^m - 1) and
// t = i - d×2^m. Then r = k+d, and the lowest member is t×2^r, or (-1-t)×2^r if b < 0.
//
//	table:  | longest ≤ 10 (4) | change in length (zigzag, as small) ... |
//
// The table gives the code length of up to 256 bins from the first on, as changes
// from the length before, at first longest. Length longest+1 marks an unused bin.
// The table ends once the code is complete. Codes are canonical, counting up by
// length and then by bin, and are written most significant bit first.
//
// # Sequences
//
// A sequence of no integers is empty, and one of a single integer is an int. Otherwise:
//
//	| order (2) | density (2) | parameters | seed | restart ... | block ... |
//
//	density      parameters                                            block length
//	0 uniform    usual (int)                                           n
//	1 dense      code                                                  512
//	2 sparse     usual (int) | [e (small), if n > 512] | code | code   512 × 2^e
//
// Values are cut into blocks, which hold residuals. In order 0, the residuals are
// the values. In orders 1 and 2 a block's first value is given and has no
// residual. Each later one adds its residual to the value before (order 1), or
// adds it to the slope and the slope to the value before (order 2).
//
//	seed:    | [first value (int), if order > 0] | [slope (int), if order > 1] |
//	restart: | length (int) | [rise (int), if order > 0] | [slope (int), if order > 1] |
//
// There is a restart for each block but the first. Length is the bits of the
// block before, and rise the difference between the two blocks' first values.
// Both are written less the same quantity of the restart before, at first 0.
//
// A uniform block is empty: every residual is the usual one. A dense block is its
// residuals in the code. A sparse block lists the exceptions to the usual one:
//
//	| count (uint) | count gaps in the first code | count residuals in the second |
//
// A gap is the number of usual residuals since the last exception or the block's start.
//
// # Lists
//
// Both kinds are padded to a whole byte.
//
//	integers: | n (uint) | sequence |
//	times:    | n-1 (uint) | first (int) | [grid, if n > 1] | sequence of n-1 offsets |
//	grid:     | interval > 0 (uint) |  or  | 0 (uint) | interval (uint) | sequence of n-1 slots |
//
// Time i > 0 is first + slot × interval + offset. Without slots, its slot is i.
//
// # Floats
//
//	| form (small) | [unit, unless raw] | corrected (bit) | [section: sequence of corrections] | integers |
//
//	unit: | e ≤ 22 (small) |  for 10^e, or  | 23 (small) | unit-1 (uint) |
//
// Each value has an integer x. The form turns that into a float, rounding every
// operation to a float64, and the correction is added to the float's bits.
//
//	0 divided     x / unit
//	1 summed      total + (x - the x before) / unit; but x / unit at every 512th value from the first
//	2 raw         the float whose bits are x
//	3 multiplied  x × (1 / unit)
//	4 single      x / unit, rounded to a float32
//
// Total is the value before: as corrected if that is finite, else uncorrected.
// The integers are stored under one of three mappings:
//
//	direct:  | 0 (small) | sequence |
//	ranked:  | 1 (small) | p ≤ 512 (uint) | sequence of p integers | sequence of positions in it |
//	counted: | 2 (small) | tick (uint) | section: sequence of errors | sequence of counts |
//
// In the last, count × tick / 2^28 is rounded to the nearest integer, halves up,
// with the count taken as unsigned and the product in 128 bits. The error is
// subtracted if that rounded up, and added otherwise.
//
// A column may have a base, which is the integers of another column. They are
// added to its own, after the mapping. A summed column neither has nor is a base.
//
// A lone float is one of:
//
//	| 0 (small) | value (int) |
//	| 1 (small) | bits (64) |
//	| 1+e (small) | x (int) |      for x / 10^e
package codec
