package run

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/tile"
)

// A SeriesCheck is given the times of one series in one row, valid only during the call.
type SeriesCheck func(metric rowkey.Metric, id uint32, times []int64) error

// CheckCells decodes every cell of an acquired run, in the way that queries do,
// and returns the first that disagrees with the format, with info or with series.
func (s *Store) CheckCells(ctx context.Context, info *Info, series SeriesCheck) error {
	instance, err := s.pebble.enter()
	if err != nil {
		return err
	}
	defer instance.leave()
	rows, err := instance.db.NewIter(&pebble.IterOptions{
		LowerBound: append(appendSection(nil, info.ID, sectionRows), 0),
		UpperBound: append(appendSection(nil, info.ID, sectionRows+1), 0),
	})
	if err != nil {
		return err
	}
	c := cellChecker{info: info, series: series, days: map[rowkey.Day]*dayCensus{}, found: Info{Range: sample.NoTime()}}
	c.reader.Open(s)
	defer c.reader.Close()
	for rows.First(); rows.Valid() && err == nil; rows.Next() {
		err = errors.Join(ctx.Err(), c.cell(rows.Key()))
	}
	if err = errors.Join(err, rows.Close()); err != nil {
		return err
	}
	return errors.Join(c.compareCounts(), c.comparePresence())
}

// A cellChecker works out from a run's cells what its writer must have recorded.
type cellChecker struct {
	reader Reader
	info   *Info
	series SeriesCheck

	found Info
	days  map[rowkey.Day]*dayCensus

	page                *Page // the last one loaded
	column, overwritten sample.Column
}

type dayCensus struct {
	presence presenceWriter
	series   int
}

func (c *cellChecker) cell(raw []byte) error {
	key, err := parseCellKey(raw)
	switch {
	case err != nil:
		return err
	case key.row.Salt != c.info.Span.First:
		err = fmt.Errorf("it has salt %04x, in a run of %s", uint16(key.row.Salt), c.info.Span)
	case key.cell == directoryCell:
		err = c.checkPage(key)
	case !c.isOfPage(key):
		err = fmt.Errorf("no directory names its cell %#x", uint16(key.cell))
	}
	if err != nil {
		return fmt.Errorf("the row of metric %08x and day %d: %w", uint32(key.row.Metric), key.row.Day, err)
	}
	return nil
}

func (c *cellChecker) isOfPage(key cellKey) bool {
	if c.page == nil || key.row != c.page.key.row || key.page != c.page.key.page {
		return false
	}
	if key.cell == overwrittenCell {
		return c.info.Overwritten > 0
	}
	tiles := len(c.page.tileEnds)
	return tiles > 1 && key.cell >= firstTileCell && int(key.cell-firstTileCell) < tiles
}

func (c *cellChecker) checkPage(key cellKey) error {
	var lowestID int64
	if c.page != nil && c.page.key.row == key.row {
		lowestID = int64(c.page.key.page) + 1
	}
	// A seek, unlike the walk, goes through the bloom filter and the index.
	sought, directory, found, err := c.reader.seekCell(c.info.ID, key)
	if err != nil {
		return err
	}
	if !found || sought != key {
		return errMissingCell
	}
	c.reader.ReleasePages()
	c.page = c.reader.newPage()
	if err := c.page.load(c.info, key, directory); err != nil {
		return err
	}
	for column, series := 0, 1; column < len(c.page.IDs); series++ {
		id := c.page.IDs[column]
		if int64(id) < lowestID || PageBound(id) > key.page || series > PageSeries {
			return fmt.Errorf("series %d is outside its page", id)
		}
		if column, err = c.readSeries(column); err == nil {
			err = c.checkSeries(key.row, id)
		}
		if err != nil {
			return fmt.Errorf("series %d: %w", id, err)
		}
	}
	return nil
}

// readSeries decodes the series that starts at a column, and returns the column after it.
func (c *cellChecker) readSeries(column int) (next int, err error) {
	c.column.Reset()
	c.overwritten.Reset()
	id := c.page.IDs[column]
	for ; column < len(c.page.IDs) && c.page.IDs[column] == id; column++ {
		times, err := c.page.Times(column)
		if err != nil {
			return 0, err
		}
		before := c.column.Len()
		shape, err := c.page.AppendValues(&c.column, column, 0, len(times))
		if err != nil {
			return 0, err
		}
		if c.column.Times = append(c.column.Times, times...); !hasShape(c.column.Values[before:], shape) {
			return 0, errors.New("its values are not constant or rising, as its tile says")
		}
	}
	return column, c.page.AppendOverwritten(&c.overwritten, id)
}

func hasShape(values []float64, shape tile.Shape) bool {
	before := values[0]
	for _, v := range values {
		if shape.Constant && math.Float64bits(v) != math.Float64bits(before) || shape.Rising && !(v >= before) {
			return false
		}
		before = v
	}
	return true
}

func (c *cellChecker) checkSeries(row rowkey.Key, id uint32) error {
	times := c.column.Times
	var hours hourSet
	for i, t := range times {
		if i > 0 && t <= times[i-1] {
			return fmt.Errorf("time %d follows %d", t, times[i-1])
		}
		hours |= 1 << hourOfDay(t)
	}
	extent := sample.Range{Min: times[0], Max: times[len(times)-1]}
	if rowkey.DayOf(extent.Min) != row.Day || rowkey.DayOf(extent.Max) != row.Day {
		return fmt.Errorf("its times, %d to %d, are of another day", extent.Min, extent.Max)
	}
	for _, t := range c.overwritten.Times {
		if _, isCurrent := slices.BinarySearch(times, t); !isCurrent {
			return fmt.Errorf("it has an overwritten value at %d, but no current one", t)
		}
	}
	day := c.days[row.Day]
	if day == nil {
		day = new(dayCensus)
		c.days[row.Day] = day
	}
	if day.presence.hours.Get(id) != 0 {
		return errors.New("it is stored twice")
	}
	day.presence.add(id, hours)
	day.series++
	c.found.Series = max(c.found.Series, day.series)
	c.found.Range = c.found.Range.Union(extent)
	c.found.Samples += int64(len(times))
	c.found.Overwritten += int64(c.overwritten.Len())
	return c.series(row.Metric, id, times)
}

func (c *cellChecker) compareCounts() error {
	describe := func(i *Info) string {
		return fmt.Sprintf("%d samples and %d overwritten values of %d series, from %d to %d", i.Samples, i.Overwritten, i.Series, i.Range.Min, i.Range.Max)
	}
	if found, recorded := describe(&c.found), describe(c.info); found != recorded {
		return fmt.Errorf("it holds %s, but its record says %s", found, recorded)
	}
	return nil
}

func (c *cellChecker) comparePresence() error {
	stored, err := c.reader.Presence(c.info)
	if err != nil {
		return err
	}
	var cell []byte
	var before rowkey.Day
	for _, day := range slices.Sorted(maps.Keys(c.days)) {
		cell, before = c.days[day].presence.appendTo(binary.AppendVarint(cell, int64(day-before))), day
	}
	found, err := decodePresence(cell, c.found.Series)
	isSame := func(a, b presenceGroup) bool { return a.day == b.day && a.hours == b.hours && a.ids.Equals(b.ids) }
	if err == nil && !slices.EqualFunc(found.groups, stored.groups, isSame) {
		err = errors.New("its presence cell disagrees with its samples")
	}
	return err
}
