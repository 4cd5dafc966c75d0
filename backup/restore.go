package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/run"
)

const catalogName = regions.RecordsDir + "/" + regions.CatalogName

// A stored backup is a Source in its turn.
type stored struct {
	archive  Archive
	manifest *regions.Manifest
}

func (s stored) Manifest() *regions.Manifest { return s.manifest }

func (s stored) OpenRun(ctx context.Context, id run.ID) (io.ReadCloser, error) {
	f, err := s.archive.Open(ctx, runName(id))
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: %w", run.ErrMismatch, err)
	}
	return f, err
}

// Restore makes a data directory of a backup, which it only reads. The directory
// must be new, empty, or left by a Restore that did not finish; what that one
// copied is not copied again.
//
// The records keep their WAL cuts. There is no WAL, and a server starts a new one
// above the highest cut. In a bucket the result is a store whose regions are all
// closed, for a lone node or a cluster to open.
func Restore(ctx context.Context, from, to Archive, opts Options) (_ Result, err error) {
	m, err := readManifest(ctx, from)
	if err != nil {
		return Result{}, err
	}
	if err := admitRestore(ctx, to); err != nil {
		return Result{}, err
	}
	lock, err := to.Lock(ctx)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := admitRestore(ctx, to); err != nil {
		return Result{}, err
	}
	if err := writeRecord(ctx, to, catalogName, regions.Catalog{Restoring: true}); err != nil {
		return Result{}, err
	}

	// An earlier attempt may have been of another backup.
	isStale := func(name string) bool { return name != regions.CatalogName }
	if err := errors.Join(sweepRuns(ctx, to, m), sweep(ctx, to, regions.RecordsDir, isStale)); err != nil {
		return Result{}, err
	}
	opts.Verify = true
	t := transfer{from: stored{from, m}, to: to, Options: opts}
	if err := t.copyRuns(ctx); err != nil {
		return Result{}, err
	}
	err = eachAtOnce(ctx, m.Records, func(ctx context.Context, c *tsdb.Record) error {
		return writeRecord(ctx, to, path.Join(regions.RecordsDir, tsdb.RecordName(c.Region)), c)
	})
	if err != nil {
		return Result{}, err
	}
	// The original may live on, so the copy must not pass for it.
	catalog := m.Catalog
	catalog.ID, catalog.RestoredFrom = rand.Text(), m.ID
	catalog.FillSpans(m.Records)
	return t.result, writeRecord(ctx, to, catalogName, catalog)
}

func admitRestore(ctx context.Context, a Archive) error {
	var catalog regions.Catalog
	switch err := readRecord(ctx, a, catalogName, &catalog); {
	case errors.Is(err, fs.ErrNotExist):
		if err := requireOnly(ctx, a, "", regions.RecordsDir); err != nil {
			return err
		}
		return requireOnly(ctx, a, regions.RecordsDir, regions.CatalogName+tempSuffix)
	case err != nil:
		return fmt.Errorf("%w: %s has a catalog that cannot be read: %w", ErrRefused, a, err)
	case !catalog.Restoring:
		return fmt.Errorf("%w: %s holds a store already; restore into a new directory or prefix", ErrRefused, a)
	}
	return nil
}
