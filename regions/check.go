package regions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/wal"
)

// CheckOptions configure Check. Only Dir, or Bucket, is needed.
type CheckOptions struct {
	Dir    string
	FS     vfs.FS
	Bucket bucket.Bucket
	Now    func() time.Time
	// SetAside gives up what is damaged, so that a server can use all the rest.
	SetAside bool
	// Progress is called, never concurrently, with the bytes of runs checked and to check.
	Progress func(done, total int64)
}

// A Report is the outcome of a check.
type Report struct {
	Tables, Regions, Runs, LogRecords int
	Bytes                             int64 // of runs

	Findings []Finding
	// SetAside is the directory that the damaged files went to, if they did.
	SetAside string
}

// A Finding is one piece of damage.
type Finding struct {
	// Table and Region are set if the damage is confined to them.
	Table  string
	Region uint64
	File   string // if it is in one file

	Problem string
	Lost    string     // what it costs, in words
	Loss    *tsdb.Loss // the same in figures, where they are known
	// Fatal damage cannot be set aside.
	Fatal bool
}

// An inspection is the state of one check.
type inspection struct {
	CheckOptions
	env     tsdb.Env
	records *record.Dir
	catalog Catalog
	regions []*inspectedRegion // of all tables, in the catalog's order
	report  Report

	logIsDamaged bool
	logEnd       wal.Position // at or above every record read, and every cut
}

type inspectedRegion struct {
	table *CatalogTable
	id    uint64
	span  rowkey.Span
	// Both are nil if the region's record is lost.
	record  *tsdb.Record
	checker *tsdb.Checker
}

func newInspection(opts CheckOptions) *inspection {
	if opts.FS = cmp.Or(opts.FS, vfs.Default); opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Progress == nil {
		opts.Progress = func(int64, int64) {}
	}
	return &inspection{CheckOptions: opts}
}

func (in *inspection) path(names ...string) string {
	if in.Bucket != nil {
		return in.Bucket.String() + "/" + strings.Join(names, "/")
	}
	return in.FS.PathJoin(append([]string{in.Dir}, names...)...)
}

func (in *inspection) find(f Finding) { in.report.Findings = append(in.report.Findings, f) }

// Check locks a data directory and verifies every checksum and invariant in it.
// Damage is in the report; an error means that the check, or setting aside, did
// not finish. It needs about the memory that a server needs to open the directory.
func Check(ctx context.Context, opts CheckOptions) (_ *Report, err error) {
	in := newInspection(opts)
	if in.Bucket != nil {
		return in.checkBucket(ctx)
	}
	if _, err := in.FS.Stat(in.path(RecordsDir)); err != nil {
		return nil, fmt.Errorf("%s is not a data directory: %w", in.Dir, err)
	}
	lock, err := in.FS.Lock(in.path(LockFile))
	if err != nil {
		return nil, fmt.Errorf("locking the data directory %s, which a server may be using: %w", in.Dir, err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()

	in.records = record.NewDir(in.FS, in.path(RecordsDir))
	in.env.Records = in.records
	if err := in.readCatalog(); err != nil || len(in.report.Findings) > 0 {
		return &in.report, err
	}
	if err := in.listRegions(in.readRecord); err != nil {
		return nil, err
	}
	err = in.withRuns(func() error {
		if err := in.checkRuns(ctx); err != nil {
			return err
		}
		if err := in.checkLog(ctx); err != nil {
			return err
		}
		if in.collectDamage(); in.SetAside {
			return in.setAside(ctx)
		}
		return nil
	})
	return &in.report, err
}

// CheckManifest verifies a snapshot whose runs are in opts.Dir or opts.Bucket, as
// in a data directory. It takes no lock, and ignores opts.SetAside.
func CheckManifest(ctx context.Context, m *Manifest, opts CheckOptions) (*Report, error) {
	return newInspection(opts).checkManifest(ctx, m)
}

func (in *inspection) checkManifest(ctx context.Context, m *Manifest) (*Report, error) {
	in.catalog = m.Catalog
	records := map[uint64]*tsdb.Record{}
	for _, c := range m.Records {
		records[c.Region] = c
	}
	err := in.listRegions(func(r *inspectedRegion) error {
		if r.record = records[r.id]; r.record == nil {
			in.findFatal(r, errors.New("the manifest lacks its record"))
		}
		return nil
	})
	if err == nil {
		err = in.withRuns(func() error {
			if err := in.checkRuns(ctx); err != nil || in.Bucket == nil {
				return err
			}
			return in.checkTails(ctx)
		})
	}
	in.collectDamage()
	return &in.report, err
}

// readStored tells damage to a record from a failure to read it, or a format that is too new.
func (in *inspection) readStored(name string, v any) (damage, err error) {
	damage, err = tsdb.Diagnose(func() error { return in.records.Read(name, v) })
	if _, isIO := errors.AsType[*fs.PathError](damage); damage == nil || isIO || errors.Is(damage, record.ErrDamaged) {
		return damage, err
	}
	return nil, damage
}

func (in *inspection) readCatalog() error {
	damage, err := in.readStored(CatalogName, &in.catalog)
	if damage != nil {
		in.find(Finding{File: in.path(RecordsDir, CatalogName), Problem: damage.Error(), Lost: "the names, settings and regions of all tables", Fatal: true})
	}
	if in.catalog.Restoring {
		return errRestoring(in.Dir)
	}
	return err
}

func (in *inspection) readRecord(r *inspectedRegion) error {
	c := new(tsdb.Record)
	damage, err := in.readStored(tsdb.RecordName(r.id), c)
	if damage == nil {
		r.record = c
		return err
	}
	in.find(Finding{
		Table: r.table.Name, Region: r.id, File: in.path(RecordsDir, tsdb.RecordName(r.id)),
		Problem: damage.Error(), Lost: "every series of the region, in all families and at all times",
	})
	return nil
}

func (in *inspection) withRuns(work func() error) (err error) {
	const cacheSize = 32 << 20
	if logger := slog.New(slog.DiscardHandler); in.Bucket != nil {
		in.env.Runs, err = run.OpenRemote(vfs.NewMem(), "", run.Remote{Bucket: in.Bucket, CacheSize: 4 * cacheSize}, cacheSize, logger)
	} else {
		in.env.Runs, err = run.Open(in.FS, in.path(RunsDir), cacheSize, logger)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.env.Runs.Close()) }()
	return work()
}

func (in *inspection) checkRuns(ctx context.Context) (err error) {
	var done, total int64
	// Daughters share runs, which must be attached before any of them reads.
	for r := range in.readable {
		if r.checker, err = tsdb.NewChecker(&in.env, r.record); err != nil {
			return err
		}
		for _, f := range r.record.Files() {
			total += f.Size
		}
	}
	in.report.Runs, in.report.Bytes = in.env.Runs.Usage()
	in.Progress(0, total)

	var progressMu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Cores())
	for r := range in.readable {
		group.Go(func() error {
			return r.checker.CheckFiles(ctx, func(f run.File) {
				progressMu.Lock()
				defer progressMu.Unlock()
				done += f.Size
				in.Progress(done, total)
			})
		})
	}
	return group.Wait()
}

// readable yields the regions that have a sound record.
func (in *inspection) readable(yield func(*inspectedRegion) bool) {
	for _, r := range in.regions {
		if r.record != nil && !yield(r) {
			return
		}
	}
}

func (in *inspection) collectDamage() {
	for r := range in.readable {
		if r.checker == nil {
			continue
		}
		for _, d := range r.checker.Damage() {
			f := Finding{Table: r.table.Name, Region: r.id, Problem: d.Err.Error(), Loss: d.Loss}
			if d.File != nil {
				f.File = in.path(RunsDir, d.File.ID.FileName())
			}
			if f.Lost = "the labels in its unreadable blocks; any samples that this costs are listed apart"; d.Loss != nil {
				f.Lost = fmt.Sprintf("up to %d values of the family %s, from %s to %s",
					d.Loss.Samples, d.Loss.Family, formatTime(d.Loss.Range.Min), formatTime(d.Loss.Range.Max))
			}
			in.find(f)
		}
	}
}
