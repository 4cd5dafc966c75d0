package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/run"
)

// A Source is a snapshot to copy, such as a *regions.Snapshot.
type Source interface {
	Manifest() *regions.Manifest
	// OpenRun returns a run's bytes, which need not be verified. Calls may overlap.
	OpenRun(ctx context.Context, id run.ID) (io.ReadCloser, error)
}

// Options adjust Take and Restore. The zero value is the default.
type Options struct {
	// Progress is called, never concurrently, with the bytes copied or verified so far, and those to do in all.
	Progress func(done, total int64)
	// Replace lets Take overwrite the backup of another store, or a damaged manifest.
	Replace bool
	// Verify makes Take read the runs that are there already, and copy the damaged
	// ones again. Restore always does.
	Verify bool
	// AllowDamage lets Restore bring back a backup's damaged runs as they are.
	AllowDamage bool
}

// A Result describes a finished backup or restore.
type Result struct {
	Taken        time.Time // of the snapshot
	Tables       int
	Runs, Copied int
	// Bytes is the size of all runs, and CopiedBytes of those that were not there yet.
	Bytes, CopiedBytes int64
	// Damaged counts the runs that only Options.AllowDamage let through.
	Damaged int
}

// ErrRefused marks a destination that was left as it is, because writing there would do harm.
var ErrRefused = errors.New("refused")

func runName(id run.ID) string { return path.Join(regions.RunsDir, id.FileName()) }

// parallelFiles are written at once, since a small one is mostly a wait for syncs or
// for a bucket. Each upload to a bucket buffers some tens of MiB.
const parallelFiles = 4

// eachAtOnce calls do with each item, a few at a time, until one fails.
func eachAtOnce[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}

// A transfer gives an archive the runs of a snapshot.
type transfer struct {
	from Source
	to   Archive
	Options

	mu          sync.Mutex // guards the rest, and calls of Progress
	result      Result
	done, total int64
}

func (t *transfer) copyRuns(ctx context.Context) error {
	m := t.from.Manifest()
	present, err := t.to.List(ctx, regions.RunsDir)
	if err != nil {
		return err
	}
	files := m.Files()
	t.result = Result{Taken: m.Taken, Tables: len(m.Catalog.Tables), Runs: len(files)}
	isPresent := func(f run.File) bool { return present[f.ID.FileName()] == f.Size }
	var due []run.File
	for _, f := range files {
		if t.result.Bytes += f.Size; t.Verify || !isPresent(f) {
			due, t.total = append(due, f), t.total+f.Size
		}
	}
	t.advance(0)
	return eachAtOnce(ctx, due, func(ctx context.Context, f run.File) error {
		r := runTransfer{transfer: t, file: f}
		if isPresent(f) && r.isIntact(ctx) {
			return nil
		}
		if err := r.copy(ctx); err != nil {
			return fmt.Errorf("copying %s: %w", describeRun(m, f), err)
		}
		r.reach(f.Size)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.result.Copied, t.result.CopiedBytes = t.result.Copied+1, t.result.CopiedBytes+f.Size
		if r.isDamaged {
			t.result.Damaged++
		}
		return nil
	})
}

func (t *transfer) advance(bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done += bytes; t.Progress != nil {
		t.Progress(t.done, t.total)
	}
}

// A runTransfer is a transfer's work on one run.
type runTransfer struct {
	*transfer
	file      run.File
	reached   int64 // the bytes that count as done, though they may be read twice
	isDamaged bool
}

func (r *runTransfer) isIntact(ctx context.Context) bool {
	contents, err := r.to.Open(ctx, runName(r.file.ID))
	if err != nil {
		return false
	}
	defer contents.Close()
	_, err = io.Copy(io.Discard, r.watch(ctx, contents))
	return err == nil
}

func (r *runTransfer) copy(ctx context.Context) error {
	contents, err := r.from.OpenRun(ctx, r.file.ID)
	if r.AllowDamage && errors.Is(err, fs.ErrNotExist) {
		r.isDamaged = true
		return nil
	} else if err != nil {
		return err
	}
	defer contents.Close()
	verified := r.watch(ctx, contents)
	return r.to.Put(ctx, runName(r.file.ID), readerFunc(func(p []byte) (int, error) {
		n, err := verified.Read(p)
		if r.AllowDamage && (errors.Is(err, run.ErrMismatch) || errors.Is(err, syscall.EIO)) {
			r.isDamaged, err = true, io.EOF
		}
		return n, err
	}))
}

// watch returns a reader that verifies the run, reports its progress, and stops with ctx.
func (r *runTransfer) watch(ctx context.Context, contents io.Reader) io.Reader {
	verified, offset := r.file.Verified(contents), int64(0)
	return readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		n, err := verified.Read(p)
		offset += int64(n)
		r.reach(min(offset, r.file.Size))
		return n, err
	})
}

func (r *runTransfer) reach(offset int64) {
	if offset > r.reached {
		r.advance(offset - r.reached)
		r.reached = offset
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func describeRun(m *regions.Manifest, f run.File) string {
	for _, c := range m.Records {
		i := slices.IndexFunc(m.Catalog.Tables, func(t regions.CatalogTable) bool { return t.ID == c.Table })
		if i >= 0 && slices.Contains(c.Files(), f) {
			return fmt.Sprintf("%s of table %s, region %d", runName(f.ID), m.Catalog.Tables[i].Name, c.Region)
		}
	}
	return runName(f.ID)
}

// sweepRuns removes the runs that none of the manifests names, and partial copies.
// A nil manifest names none.
func sweepRuns(ctx context.Context, a Archive, manifests ...*regions.Manifest) error {
	named := map[string]bool{}
	for _, m := range manifests {
		if m != nil {
			for _, f := range m.Files() {
				named[f.ID.FileName()] = true
			}
		}
	}
	return sweep(ctx, a, regions.RunsDir, func(name string) bool {
		var id run.ID
		digits, _, _ := strings.Cut(name, ".")
		isOurs := id.UnmarshalText([]byte(digits)) == nil && strings.TrimSuffix(name, tempSuffix) == id.FileName()
		return isOurs && !named[name]
	})
}

func sweep(ctx context.Context, a Archive, folder string, isUnused func(name string) bool) error {
	present, err := a.List(ctx, folder)
	for name := range present {
		if isUnused(name) {
			err = errors.Join(err, a.Remove(ctx, path.Join(folder, name)))
		}
	}
	return err
}
