package regions

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/tsdb/record"
)

// catalogPatience is how long a member tries to learn the outcome of a change to the catalog.
const catalogPatience = 10 * time.Second

// A knownCatalog is the catalog as a store last read or wrote it.
type knownCatalog struct {
	Catalog
	version  bucket.Version // on a member
	outdated chan struct{}
}

// Catalog returns the catalog as last seen, which the caller must not modify, and a
// channel that is closed when there is a newer one.
func (s *Store) Catalog() (Catalog, <-chan struct{}) {
	known := s.catalog.Load()
	return known.Catalog, known.outdated
}

func (s *Store) newCatalog() Catalog {
	return Catalog{ID: rand.Text(), NextID: 1, Clock: s.opts.Now().UnixMilli()}
}

func errRestoring(place string) error {
	return fmt.Errorf("a restore into %s is unfinished; run `halite restore` again", place)
}

func (s *Store) startFrom(c Catalog, version bucket.Version) {
	s.clock = newClock(s.opts.Now, c.Clock)
	s.sizeFloors.Store(new(c.sizeFloors(s.opts.RetentionSize)))
	s.catalog.Store(&knownCatalog{c, version, make(chan struct{})})
}

// learnCatalog replaces the known catalog by a newer one, and returns the newer of the two.
func (s *Store) learnCatalog(c Catalog, version bucket.Version) *knownCatalog {
	s.learnMu.Lock()
	defer s.learnMu.Unlock()
	old := s.catalog.Load()
	if c.Revision <= old.Revision {
		return old
	}
	if s.opts.Member {
		s.sizeFloors.Store(new(c.sizeFloors(s.opts.RetentionSize)))
	}
	next := &knownCatalog{c, version, make(chan struct{})}
	s.catalog.Store(next)
	close(old.outdated)
	return next
}

// latestCatalog reads the catalog, if other servers can change it.
func (s *Store) latestCatalog(ctx context.Context) (*knownCatalog, error) {
	if !s.opts.Member {
		return s.catalog.Load(), nil
	}
	var c Catalog
	version, err := record.Fetch(ctx, s.opts.Bucket, record.Folder+CatalogName, &c)
	if err != nil {
		return nil, errorOf(ErrUnavailable, "reading the catalog: %w", err)
	}
	if c.ID != s.catalog.Load().ID {
		return nil, errorOf(ErrUnavailable, "%s now holds another store than the one that this server started on", s.opts.Bucket)
	}
	return s.learnCatalog(c, version), nil
}

// RefreshCatalog makes a member follow what other servers have done to the tables.
func (s *Store) RefreshCatalog(ctx context.Context) error {
	if _, err := s.latestCatalog(ctx); err != nil {
		return err
	}
	return s.syncTables()
}

// updateCatalog stores a copy of the catalog with edit applied. Edit may change the
// entries of Tables, but not what they point to. On a member it is repeated whenever
// another comes first, and may then meet its own change; an error leaves the outcome open.
func (s *Store) updateCatalog(edit func(*Catalog) error) error {
	s.catalogMu.Lock()
	defer s.catalogMu.Unlock()
	for {
		known, err := s.latestCatalog(context.Background())
		if err != nil {
			return err
		}
		next, version := known.Catalog, known.version
		next.Tables, next.Clock = slices.Clone(next.Tables), s.clock.read().trusted
		if next.Revision++; !s.opts.Member {
			next.setSizeFloors(*s.sizeFloors.Load(), s.opts.RetentionSize)
		}
		if err := edit(&next); err != nil {
			return err
		}
		if !s.opts.Member {
			err = s.env.Records.Write(CatalogName, next)
		} else if version, err = s.swapCatalog(next, version); errors.Is(err, bucket.ErrConflict) {
			continue
		}
		if err != nil {
			return errorOf(ErrUnavailable, "writing the catalog: %w", err)
		}
		s.learnCatalog(next, version)
		return nil
	}
}

func (s *Store) swapCatalog(c Catalog, old bucket.Version) (bucket.Version, error) {
	ctx, cancel := context.WithTimeout(context.Background(), catalogPatience)
	defer cancel()
	return record.Swap(ctx, s.opts.Bucket, record.Folder+CatalogName, c, old)
}

// takeIDs reserves n consecutive numbers.
func (s *Store) takeIDs(n int) (first uint64, err error) {
	err = s.updateCatalog(func(c *Catalog) error {
		first, c.NextID = c.NextID, c.NextID+uint64(n)
		return nil
	})
	return first, err
}

// saveProgress stores the clock and the size floors, if they have moved.
func (s *Store) saveProgress() error {
	const mostLag = 10 * time.Minute // well under mostClockLag
	c := s.catalog.Load()
	if s.clock.read().trusted-c.Clock < mostLag.Milliseconds() && c.hasSizeFloors(*s.sizeFloors.Load(), s.opts.RetentionSize) {
		return nil
	}
	return s.touchCatalog()
}

func (s *Store) touchCatalog() error { return s.updateCatalog(func(*Catalog) error { return nil }) }
