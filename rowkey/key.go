package rowkey

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// DayMillis is the stretch of time that one row holds.
const DayMillis = 24 * 60 * 60 * 1000

// A Day is a row's base time, in UTC days since the Unix epoch.
type Day int64

// DayOf returns the day that holds the millisecond t.
func DayOf(t int64) Day {
	day := t / DayMillis
	if t%DayMillis < 0 {
		day--
	}
	return Day(day)
}

// Start returns the first millisecond of d that an int64 can hold.
func (d Day) Start() int64 {
	if d <= DayOf(math.MinInt64) {
		return math.MinInt64
	}
	return int64(d) * DayMillis
}

// End returns the last millisecond of d that an int64 can hold.
func (d Day) End() int64 {
	if d >= DayOf(math.MaxInt64) {
		return math.MaxInt64
	}
	return (d + 1).Start() - 1
}

// A Metric is the hash of a metric name.
type Metric uint32

// MetricOf hashes a metric name.
func MetricOf(name string) Metric { return Metric(xxh3.HashString(name) >> 32) }

// A Key names a row.
type Key struct {
	Salt   Salt
	Metric Metric
	Day    Day
}

// PrefixLen is the length of the salt and metric, which all rows of a metric share.
const PrefixLen = 6

// The first byte of a day tells its sign and how many bytes follow: dayZero-n
// for days from the epoch on, and dayZero+1+n for earlier ones.
const dayZero = 0x7f

// Append appends the key's bytes to dst. Keys sort by salt, then by metric, and
// then from the latest day to the earliest. No key is a prefix of another.
func (k Key) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(k.Salt))
	dst = binary.BigEndian.AppendUint32(dst, uint32(k.Metric))
	reversed := uint64(^k.Day)
	var n int
	if k.Day >= 0 {
		n = (bits.Len64(uint64(k.Day)) + 7) / 8
		dst = append(dst, byte(dayZero-n))
	} else {
		n = (bits.Len64(reversed) + 7) / 8
		dst = append(dst, byte(dayZero+1+n))
	}
	for n--; n >= 0; n-- {
		dst = append(dst, byte(reversed>>(8*n)))
	}
	return dst
}

var errMalformed = errors.New("malformed row key")

// Parse decodes the key at the start of b and returns the bytes after it.
func Parse(b []byte) (k Key, rest []byte, err error) {
	if len(b) <= PrefixLen {
		return k, nil, errMalformed
	}
	n, reversed := int(b[PrefixLen])-dayZero-1, uint64(0)
	if n < 0 {
		n, reversed = -n-1, math.MaxUint64
	}
	rest = b[PrefixLen+1:]
	if n > 8 || n > len(rest) {
		return k, nil, errMalformed
	}
	for _, digit := range rest[:n] {
		reversed = reversed<<8 | uint64(digit)
	}
	return Key{Salt(binary.BigEndian.Uint16(b)), Metric(binary.BigEndian.Uint32(b[2:])), ^Day(reversed)}, rest[n:], nil
}
