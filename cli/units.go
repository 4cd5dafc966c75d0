package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/regions"
)

// A duration is positive and written as in PromQL.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := model.ParseDuration(string(text))
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a duration: write a whole number above zero and a unit (ms, s, m, h, d, w or y), as in 90s, 1h30m or 30d", text)
	}
	*d = duration(parsed)
	return nil
}

// An age is how long data is kept: an hour or more, or "off", which is zero.
type age model.Duration

func (a *age) UnmarshalText(text []byte) error {
	if string(text) == "off" {
		*a = 0
		return nil
	}
	var d duration
	if err := d.UnmarshalText(text); err != nil {
		return err
	}
	if time.Duration(d) < regions.MinRetention {
		return fmt.Errorf("%s is under the minimum of one hour (m means minutes: write months as days, as in 90d)", text)
	}
	*a = age(d)
	return nil
}

func (a age) MarshalText() ([]byte, error) { return []byte(model.Duration(a).String()), nil }

// A size is a positive number of bytes, written with a unit.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	// ParseBytes takes a bare number for bytes, and 1,5GB for 15GB.
	hasUnit := strings.TrimLeft(string(text), "0123456789. \t") != ""
	if err != nil || !hasUnit || strings.Contains(string(text), ",") || bytes == 0 || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size: write a number above zero and a unit, as in 512MB, 1.5GB or 4GiB", text)
	}
	*s = size(bytes)
	return nil
}

func (s size) String() string { return humanize.IBytes(uint64(s)) }

// A count is a whole number above zero.
type count int

func (c *count) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if err != nil || n <= 0 {
		return fmt.Errorf("%q is not a whole number above zero", text)
	}
	*c = count(n)
	return nil
}
