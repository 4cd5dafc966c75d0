package textfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The orders of a date such as 01/02/2026.
const (
	dayFirst   = "day-first"
	monthFirst = "month-first"
)

var (
	yearLast = regexp.MustCompile(`^(\d\d?)[/-](\d\d?)[/-]\d{4}\b`)

	errDateOrder = errors.New("say --date-order day-first or month-first")
)

// A calendar reads the times of one file that are dates.
type calendar struct {
	zone    *time.Location // of those that name none
	order   string
	layouts []string // the one that fitted last comes first
}

// orderOf returns the order that some dates prove, if any.
func orderOf(dates []string) (order string) {
	var day, month bool
	for _, date := range dates {
		if m := yearLast.FindStringSubmatch(date); m != nil {
			first, _ := strconv.Atoi(m[1])
			second, _ := strconv.Atoi(m[2])
			day, month = day || first > 12, month || second > 12
		}
	}
	switch {
	case day == month:
		return ""
	case day:
		return dayFirst
	}
	return monthFirst
}

func newCalendar(zone *time.Location, order string) *calendar {
	dates := []string{"2006-1-2", "2006/1/2", "2006.1.2", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006"}
	switch order {
	case monthFirst:
		dates = append(dates, "1/2/2006", "1-2-2006", "1.2.2006")
	case dayFirst:
		dates = append(dates, "2/1/2006", "2-1-2006", "2.1.2006")
	default:
		dates = append(dates, "2.1.2006") // with dots, the day is first wherever that is written
	}
	c := &calendar{zone: zone, order: order, layouts: append([]string{time.RFC3339}, dates...)}
	for _, date := range dates {
		for _, clock := range []string{"T15:04:05", "T15:04", " 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM", ", 15:04:05", ", 3:04:05 PM"} {
			for _, offset := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"} {
				c.layouts = append(c.layouts, date+clock+offset)
			}
		}
	}
	return c
}

// ParseDate reads a date as a file may have it, to the millisecond. One that names no zone is in UTC.
func ParseDate(text string) (time.Time, error) {
	t, err := newCalendar(time.UTC, "").read(text)
	return time.UnixMilli(t).UTC(), err
}

func (c *calendar) read(text string) (int64, error) {
	if t, err := time.Parse(c.layouts[0], text); err == nil {
		return c.place(t, text)
	}
	plain := strings.ToUpper(text)
	for _, name := range []string{" +0000 UTC", " UTC", " GMT"} {
		if before, ok := strings.CutSuffix(plain, name); ok {
			plain = before + "Z"
		}
	}
	for i, layout := range c.layouts {
		if t, err := time.Parse(layout, plain); err == nil {
			c.layouts = slices.Insert(slices.Delete(c.layouts, i, i+1), 0, layout)
			return c.place(t, text)
		}
	}
	if c.order == "" && yearLast.MatchString(text) {
		return 0, fmt.Errorf("cannot tell the day from the month in %.40q: %w", text, errDateOrder)
	}
	return 0, fmt.Errorf("the time %.40q is neither a number nor a date such as 2026-03-01 12:00:00", text)
}

// place puts a time that was read by the first layout in the calendar's zone, unless it has its own.
func (c *calendar) place(wall time.Time, text string) (int64, error) {
	if c.zone == time.UTC || strings.Contains(c.layouts[0], "Z07") {
		return wall.UnixMilli(), nil
	}
	var found []int64
	for _, near := range []time.Time{wall.AddDate(0, 0, -1), wall.AddDate(0, 0, 1)} {
		_, offset := near.In(c.zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second)
		if _, inForce := t.In(c.zone).Zone(); inForce == offset {
			found = append(found, t.UnixMilli())
		}
	}
	if len(slices.Compact(found)) != 1 {
		return 0, fmt.Errorf("the clocks of %s skipped or repeated %.40q: write it with an offset", c.zone, text)
	}
	return found[0], nil
}
