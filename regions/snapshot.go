package regions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/run"
)

// A Manifest is a store's whole state at one moment, but for the bytes of its runs.
type Manifest struct {
	ID      string         `json:"id"` // of the snapshot; random
	Taken   time.Time      `json:"taken"`
	Catalog Catalog        `json:"catalog"`
	Records []*tsdb.Record `json:"records"` // of the catalog's regions
}

// Files returns each run that the records name, once.
func (m *Manifest) Files() (files []run.File) {
	seen := map[run.ID]bool{}
	for _, c := range m.Records {
		for _, f := range c.Files() {
			if !seen[f.ID] {
				seen[f.ID], files = true, append(files, f)
			}
		}
	}
	return files
}

// A Snapshot keeps the runs of a Manifest stored until Close, whatever
// compactions, expiry and drops do meanwhile. It is safe for concurrent use.
type Snapshot struct {
	manifest Manifest
	runs     *run.Store
	pinned   map[run.ID]bool
	release  func()
}

// Snapshot flushes, and returns a state that has every write, delete and table
// change that finished before the call. It fails if any region is damaged.
func (s *Store) Snapshot(ctx context.Context) (*Snapshot, error) {
	snapshot := &Snapshot{manifest: Manifest{ID: rand.Text(), Taken: s.opts.Now().UTC()}, runs: s.env.Runs, pinned: map[run.ID]bool{}}
	var releases []func()
	snapshot.release = sync.OnceFunc(func() {
		for _, release := range releases {
			release()
		}
	})
	err := s.do(ctx, func(ctx context.Context) error {
		keep := func(release func()) { releases = append(releases, release) }
		if s.tenancy != nil {
			return s.captureBucket(ctx, &snapshot.manifest, keep)
		}
		if err := s.flushAll(ctx, 1); err != nil {
			return fmt.Errorf("flushing for a snapshot: %w", err)
		}
		return s.capture(&snapshot.manifest, keep)
	})
	if err != nil {
		snapshot.Close()
		return nil, err
	}
	for _, f := range snapshot.manifest.Files() {
		snapshot.pinned[f.ID] = true
	}
	return snapshot, nil
}

// capture fills in a manifest's catalog and records, and hands over their pins.
//
// It does not wait for splits. The catalog names the daughters before they serve,
// so each table's entry lists the regions that were captured instead: parent and
// daughters are equally good, as long as they cover every salt once.
func (s *Store) capture(m *Manifest, keep func(release func())) error {
	s.schemaMu.Lock()
	defer s.schemaMu.Unlock()
	var entries []CatalogTable
	for _, t := range s.Tables() {
		entry, before := CatalogTable{ID: t.id, Name: t.name, Schema: t.Schema()}, len(m.Records)
		err := t.withRegions(func(regions []*tsdb.Region) error {
			m.Records = m.Records[:before]
			for _, r := range regions {
				c, release, err := r.Snapshot()
				if errors.Is(err, tsdb.ErrRetired) {
					return err
				}
				if keep(release); err != nil {
					return err
				}
				m.Records = append(m.Records, c)
			}
			return nil
		})
		if err != nil {
			return err
		}
		entry.setRegions(m.Records[before:])
		entries = append(entries, entry)
	}
	// Read last, so that NextID is above every region captured.
	m.Catalog = s.catalog.Load().Catalog
	m.Catalog.Tables, m.Catalog.Clock = entries, s.clock.read().trusted
	m.Catalog.setSizeFloors(*s.sizeFloors.Load(), s.opts.RetentionSize)
	return nil
}

// Manifest returns the state, which the caller must not modify.
func (s *Snapshot) Manifest() *Manifest { return &s.manifest }

// OpenRun returns the bytes of one of the manifest's runs, unverified.
func (s *Snapshot) OpenRun(ctx context.Context, id run.ID) (io.ReadCloser, error) {
	if !s.pinned[id] {
		return nil, errorOf(ErrInvalid, "the snapshot has no run %s", id)
	}
	return s.runs.OpenFile(ctx, id)
}

// Close lets go of the runs. It may be called more than once.
func (s *Snapshot) Close() { s.release() }
