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
	"syscall"
	"time"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/run"
)

// A Source is a snapshot to copy, such as a *regions.Snapshot.
type Source interface {
	Manifest() *regions.Manifest
	// OpenRun returns a run's bytes, which need not be verified.
	OpenRun(ctx context.Context, id run.ID) (io.ReadCloser, error)
}

// Options adjust Take and Restore. The zero value is the default.
type Options struct {
	// Progress is called with the bytes copied or verified so far, and those to do in all.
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

// A transfer gives an archive the runs of a snapshot.
type transfer struct {
	from Source
	to   Archive
	Options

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
	for _, f := range due {
		before := t.done
		if !isPresent(f) || !t.isIntact(ctx, f) {
			t.done = before
			if err := t.copyRun(ctx, f); err != nil {
				return fmt.Errorf("copying %s: %w", describeRun(m, f), err)
			}
			t.result.Copied, t.result.CopiedBytes = t.result.Copied+1, t.result.CopiedBytes+f.Size
		}
		t.done = before
		t.advance(f.Size)
	}
	return nil
}

func (t *transfer) isIntact(ctx context.Context, f run.File) bool {
	contents, err := t.to.Open(ctx, runName(f.ID))
	if err != nil {
		return false
	}
	defer contents.Close()
	_, err = io.Copy(io.Discard, t.watch(ctx, f.Verified(contents)))
	return err == nil
}

func (t *transfer) copyRun(ctx context.Context, f run.File) error {
	contents, err := t.from.OpenRun(ctx, f.ID)
	if t.AllowDamage && errors.Is(err, fs.ErrNotExist) {
		t.result.Damaged++
		return nil
	} else if err != nil {
		return err
	}
	defer contents.Close()
	verified := t.watch(ctx, f.Verified(contents))
	return t.to.Put(ctx, runName(f.ID), readerFunc(func(p []byte) (int, error) {
		n, err := verified.Read(p)
		if t.AllowDamage && (errors.Is(err, run.ErrMismatch) || errors.Is(err, syscall.EIO)) {
			t.result.Damaged++
			err = io.EOF
		}
		return n, err
	}))
}

// watch makes a reader report its progress, and stop with ctx.
func (t *transfer) watch(ctx context.Context, r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		n, err := r.Read(p)
		t.advance(int64(n))
		return n, err
	})
}

func (t *transfer) advance(bytes int64) {
	if t.done += bytes; t.Progress != nil {
		t.Progress(min(t.done, t.total), t.total)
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
