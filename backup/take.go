package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/record"
)

// Take makes an archive hold a snapshot in place of the one that it held, copying
// only the runs that it lacks. After an error it holds one or the other, whole,
// and what was copied is not copied again.
func Take(ctx context.Context, from Source, to Archive, opts Options) (_ Result, err error) {
	m := from.Manifest()
	// A refusal should not even leave a lock file, so the check comes before the lock too.
	if _, err := admitBackup(ctx, to, m, opts.Replace); err != nil {
		return Result{}, err
	}
	lock, err := to.Lock(ctx)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	previous, err := admitBackup(ctx, to, m, opts.Replace)
	if err == nil && previous == nil {
		err = writeManifest(ctx, to, nil)
	}
	if err != nil {
		return Result{}, err
	}

	if err := sweepRuns(ctx, to, previous, m); err != nil {
		return Result{}, err
	}
	opts.AllowDamage = false
	t := transfer{from: from, to: to, Options: opts}
	if err := t.copyRuns(ctx); err != nil {
		return Result{}, err
	}
	if err := writeManifest(ctx, to, m); err != nil {
		return Result{}, err
	}
	if err := sweepRuns(ctx, to, m); err != nil {
		return Result{}, fmt.Errorf("the backup is complete, but removing the runs that it no longer needs failed: %w", err)
	}
	return t.result, nil
}

// admitBackup decides whether next may go into an archive, and returns the backup there, if any.
func admitBackup(ctx context.Context, a Archive, next *regions.Manifest, replace bool) (*regions.Manifest, error) {
	// Even beside a manifest: a server may have been started on a backup without runs.
	if err := requireOnly(ctx, a, regions.RecordsDir); errors.Is(err, ErrRefused) {
		return nil, fmt.Errorf("%w: %s is a data directory, and not empty", ErrRefused, a)
	} else if err != nil {
		return nil, err
	}
	previous, err := readManifest(ctx, a)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, requireOnly(ctx, a, "", manifestName+tempSuffix)
	case errors.Is(err, errUnfinished):
		return nil, nil
	case errors.Is(err, record.ErrDamaged) && replace:
		return nil, requireOnly(ctx, a, "", manifestName, manifestName+tempSuffix, regions.RunsDir)
	case errors.Is(err, record.ErrDamaged):
		return nil, fmt.Errorf("%w: %w; if that is a backup, --replace writes a new one over it", ErrRefused, err)
	case err != nil:
		return nil, err
	case !replace && !continues(next, previous):
		return nil, fmt.Errorf("%w: %s holds a backup of another data directory, taken at %s; choose another place, or pass --replace to overwrite it",
			ErrRefused, a, previous.Taken.Format(time.RFC3339))
	}
	return previous, nil
}

// continues reports whether next has grown from previous: it is of the same
// store, or of one that was restored from that very snapshot.
func continues(next, previous *regions.Manifest) bool {
	return next.Catalog.ID == previous.Catalog.ID || next.Catalog.RestoredFrom == previous.ID
}
