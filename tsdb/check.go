package tsdb

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/idtable"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

// A Checker opens a region as Open does, but reads all of it and goes on past
// damage. Call CheckFiles, then Replay with the WAL, and then Damage. Only
// Repair changes anything on disk.
type Checker struct {
	region *Region

	damage          []Damage
	damagedRuns     []*run.Info
	damagedSegments []run.File
	doubtfulIDs     *roaring.Bitmap // that damaged segments may have defined

	// Orphans are samples whose series has no labels, so that no read finds them.
	orphans     [sample.NumFamilies]orphans
	withOrphans []*run.Info
}

// Damage is one fault of a region.
type Damage struct {
	File *run.File // nil if it is not in one file
	Err  error
	Loss *Loss // nil if the fault itself costs no sample
}

// A Loss bounds the samples that damage has made unreadable.
type Loss struct {
	Family  sample.Family
	Range   sample.Range
	Samples int64
}

type orphans struct {
	ids     roaring.Bitmap
	extent  sample.Range
	samples int64
}

func (o *orphans) add(id uint32, times []int64) {
	if o.samples == 0 {
		o.extent = sample.NoTime()
	}
	for _, t := range times {
		o.extent = o.extent.Union(sample.Range{Min: t, Max: t})
	}
	o.ids.Add(id)
	o.samples += int64(len(times))
}

// NewChecker takes a record that has passed Check, and acquires its runs.
func NewChecker(env *Env, c *Record) (*Checker, error) {
	r, err := newRegion(env, c)
	return &Checker{region: r, doubtfulIDs: roaring.New()}, err
}

// isDamage reports whether an error from reading a file tells of harm to its contents,
// and not of a later release's format, or of the process's rights or resources.
func isDamage(err error) bool {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errors.Is(errno, fs.ErrNotExist) || errno == syscall.EIO || errno == syscall.EBADMSG
	}
	if err == nil || errors.Is(err, errors.ErrUnsupported) || run.IsNewer(err) {
		return false
	}
	return !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, bucket.ErrUnavailable)
}

// Diagnose calls read, and tells damage from a failure to look. It reads once
// more before it reports damage, since data may be given up on its word.
func Diagnose(read func() error) (damage, err error) {
	if err = read(); isDamage(err) {
		err = read()
	}
	if isDamage(err) {
		return err, nil
	}
	return nil, err
}

// CheckFiles reads the dictionary and every run, and calls done with each file.
// It returns an error only if it could not look.
func (c *Checker) CheckFiles(ctx context.Context, done func(run.File)) error {
	record, ix := c.region.view.record, c.region.view.index
	for n, segment := range record.Dictionary {
		if err := cmp.Or(ctx.Err(), c.checkSegment(ctx, segment, record.segmentEnd(n))); err != nil {
			return err
		}
		done(segment.File)
	}
	var metrics idtable.Table
	for _, row := range rowsOf(ix, ix.All()) {
		for _, id := range row.ids {
			metrics.Set(id, uint32(row.hash))
		}
	}
	for _, info := range record.Runs {
		if err := c.checkRun(ctx, info, &metrics); err != nil {
			return err
		}
		done(info.File)
	}
	return nil
}

func (c *Checker) checkSegment(ctx context.Context, segment Segment, end uint32) error {
	ix := c.region.view.index
	before := ix.All()
	damage, err := Diagnose(func() error {
		if err := c.region.env.Runs.CheckFile(ctx, segment.File); err != nil {
			return err
		}
		return c.loadSegment(segment)
	})
	if damage == nil {
		added := roaring.AndNot(ix.All(), before)
		if err != nil || added.IsEmpty() || added.Minimum() >= segment.From && added.Maximum() < end {
			return err
		}
		damage = fmt.Errorf("it holds series outside its ids, %d to %d", segment.From, end-1)
	}
	c.damage = append(c.damage, Damage{File: &segment.File, Err: damage})
	c.damagedSegments = append(c.damagedSegments, segment.File)
	c.doubtfulIDs.AddRange(uint64(segment.From), uint64(end))
	_, err = Diagnose(func() error { return c.salvageSegment(segment) })
	return err
}

func (c *Checker) loadSegment(segment Segment) error {
	var reader run.Reader
	reader.Open(c.region.env.Runs)
	defer reader.Close()
	series, strays := 0, 0
	keep := func(set labelset.Set) bool {
		if series++; !segment.Span.Contains(set.Salt()) {
			strays++
		}
		return c.region.holds(set)
	}
	err := reader.Dictionary(segment.ID, func(block []byte) error { return c.region.view.index.LoadBlock(block, keep) })
	switch {
	case err != nil:
		return err
	case strays > 0:
		return fmt.Errorf("%d of its series have salts outside %s", strays, segment.Span)
	case series != segment.Series:
		return fmt.Errorf("it holds %d series, but its record says %d", series, segment.Series)
	}
	return nil
}

// salvageSegment loads the blocks that still pass their own checksums.
func (c *Checker) salvageSegment(segment Segment) (err error) {
	var reader run.Reader
	reader.Open(c.region.env.Runs)
	defer reader.Close()
	failed := func(cause error) {
		if cause != nil && (err == nil || isDamage(err)) {
			err = cause
		}
	}
	reader.SalvageDictionary(segment.ID, func(block []byte) { failed(c.region.view.index.LoadBlock(block, c.region.holds)) }, failed)
	return err
}

func (c *Checker) checkRun(ctx context.Context, info *run.Info, metrics *idtable.Table) error {
	runs, ix := c.region.env.Runs, c.region.view.index
	var found orphans
	series := func(metric rowkey.Metric, id uint32, times []int64) error {
		if c.isOrphan(id, info.Span) {
			found.add(id, times)
		} else if ix.Has(id) && rowkey.Metric(metrics.Get(id)) != metric {
			return fmt.Errorf("it is %s, which belongs in another row", ix.Labels(id))
		}
		return nil
	}
	damage, err := Diagnose(func() error {
		found = orphans{}
		if err := runs.CheckFile(ctx, info.File); err != nil {
			return err
		}
		return runs.CheckCells(ctx, info, series)
	})
	if damage != nil {
		c.damage = append(c.damage, Damage{&info.File, damage, &Loss{info.Family, info.Range, info.Samples}})
		c.damagedRuns = append(c.damagedRuns, info)
	} else if found.samples > 0 {
		all := &c.orphans[info.Family]
		if all.samples == 0 {
			all.extent = found.extent
		}
		all.ids.Or(&found.ids)
		all.extent, all.samples = all.extent.Union(found.extent), all.samples+found.samples
		c.withOrphans = append(c.withOrphans, info)
	}
	return err
}

// isOrphan reports whether a series that a region with the given span wrote has
// lost its labels. One that an ancestor wrote may simply be the other daughter's.
func (c *Checker) isOrphan(id uint32, writer rowkey.Span) bool {
	r := c.region
	return !r.view.index.Has(id) && (writer == r.span || id >= r.writer.nextID || c.doubtfulIDs.Contains(id))
}

// Replay is Region.Replay for a WAL that may have gaps. An error means that the
// record is damaged, and that nothing of it was applied.
func (c *Checker) Replay(position wal.Position, l *LogRecord) error {
	r := c.region
	if position <= r.view.record.Cut {
		return nil
	}
	for _, d := range l.definitions {
		if known := r.view.index.AppendSet(nil, d.id); len(known) > 0 && !bytes.Equal(known, d.set) {
			return fmt.Errorf("it defines series %d of region %d as %s, but that is %s", d.id, r.id, d.set, known)
		}
	}
	// The definitions go first and alone, so that orphans can be told before they stop the replay.
	if err := r.Replay(position, &LogRecord{Address: l.Address, definitions: l.definitions}, time.Time{}); err != nil {
		return err
	}
	known := LogRecord{Address: l.Address, samples: l.samples}
	for family, entries := range l.entries {
		for _, e := range entries {
			if c.isOrphan(e.ID, l.Span) {
				c.orphans[family].add(e.ID, l.samples.Times[e.From:e.To])
			} else {
				known.entries[family] = append(known.entries[family], e)
			}
		}
	}
	return r.Replay(position, &known, time.Time{})
}

// Damage returns all that was found.
func (c *Checker) Damage() []Damage {
	all := c.damage[:len(c.damage):len(c.damage)]
	for family := range c.orphans {
		if o := &c.orphans[family]; o.samples > 0 {
			all = append(all, Damage{
				Err:  fmt.Errorf("the labels of %d series are in neither the dictionary nor the WAL", o.ids.GetCardinality()),
				Loss: &Loss{sample.Family(family), o.extent, o.samples},
			})
		}
	}
	return all
}

// Newest returns the latest time of any sample in the record.
func (l *LogRecord) Newest() int64 {
	newest := sample.NoTime().Max
	for _, t := range l.samples.Times {
		newest = max(newest, t)
	}
	return newest
}
