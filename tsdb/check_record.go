package tsdb

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// Check returns the first invariant that the record breaks, without reading its runs.
func (c *Record) Check() error {
	if !isAligned(c.Span) {
		return fmt.Errorf("its salts, %s, are not an aligned range", c.Span)
	}
	return cmp.Or(c.checkDictionary(), c.checkRuns(), c.checkTombstones(), c.checkFiles())
}

func isAligned(s rowkey.Span) bool {
	return s.First <= s.Last && bits.OnesCount(uint(s.Width())) == 1 && int(s.First)%s.Width() == 0
}

// descendsFrom reports whether the region has the given span, or came from it by splits.
func (c *Record) descendsFrom(writer rowkey.Span) bool {
	return isAligned(writer) && writer.Covers(c.Span)
}

// segmentEnd returns the id after the last that segment n may hold.
func (c *Record) segmentEnd(n int) uint32 {
	if n+1 < len(c.Dictionary) {
		return c.Dictionary[n+1].From
	}
	return c.NextID
}

func (c *Record) checkDictionary() error {
	for n, s := range c.Dictionary {
		switch room := int64(c.segmentEnd(n)) - int64(s.From); {
		case s.Series <= 0 || int64(s.Series) > room:
			return fmt.Errorf("dictionary segment %s has %d series, and room for %d", s.ID, s.Series, room)
		case !c.descendsFrom(s.Span):
			return fmt.Errorf("dictionary segment %s is for the salts %s", s.ID, s.Span)
		}
	}
	return nil
}

func (c *Record) checkRuns() error {
	for i, info := range c.Runs {
		if info == nil || info.Family >= sample.NumFamilies {
			return fmt.Errorf("run number %d is of no known family", i)
		}
		switch {
		case info.Range.IsEmpty() || info.Samples <= 0 || info.Series <= 0:
			return fmt.Errorf("run %s is empty", info.ID)
		case !c.descendsFrom(info.Span):
			return fmt.Errorf("run %s is for the salts %s", info.ID, info.Span)
		case info.Seq > info.Clean || info.Clean > c.Seq:
			return fmt.Errorf("run %s has sequence number %d and is clean through %d, but the region is at %d", info.ID, info.Seq, info.Clean, c.Seq)
		case i > 0 && info.Seq < c.Runs[i-1].Seq:
			return fmt.Errorf("run %s is out of sequence", info.ID)
		}
		for _, other := range slices.Backward(c.Runs[:i]) {
			if other.Seq != info.Seq {
				break
			}
			if other.Family == info.Family && other.Range.Overlaps(info.Range) {
				return fmt.Errorf("runs %s and %s overlap, and neither is the newer", other.ID, info.ID)
			}
		}
	}
	return nil
}

func (c *Record) checkTombstones() error {
	var before uint64
	for _, t := range c.Tombstones {
		switch {
		case t.Seq <= before || t.Seq > c.Seq:
			return fmt.Errorf("tombstone %d is out of sequence", t.Seq)
		case t.IDs.Bitmap == nil || t.Range.IsEmpty():
			return fmt.Errorf("tombstone %d is empty", t.Seq)
		}
		before = t.Seq
	}
	return nil
}

func (c *Record) checkFiles() error {
	if slices.Contains(c.Runs, nil) {
		return nil // checkRuns reports it
	}
	named := map[run.ID]bool{}
	for _, f := range c.Files() {
		if f.Size <= 0 || named[f.ID] {
			return fmt.Errorf("run %s has no size, or is named twice", f.ID)
		}
		named[f.ID] = true
	}
	return nil
}
