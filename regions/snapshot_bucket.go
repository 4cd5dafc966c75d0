package regions

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/run"
)

const pinsFolder = "pins/"

// ReadManifest returns the catalog of a store in a bucket and the records of its
// regions, each as it was at some time during the call. It has no ID.
func ReadManifest(ctx context.Context, b bucket.Bucket) (*Manifest, error) {
	m := new(Manifest)
	if _, err := record.Fetch(ctx, b, record.Folder+CatalogName, &m.Catalog); err != nil {
		return nil, err
	}
	if m.Catalog.Restoring {
		return nil, errRestoring(b.String())
	}
	const readers = 32
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	found := make([][][]*tsdb.Record, len(m.Catalog.Tables))
	for i, t := range m.Catalog.Tables {
		found[i] = make([][]*tsdb.Record, len(t.Regions))
		for j, id := range t.Regions {
			group.Go(func() (err error) {
				found[i][j], err = appendDescendants(ctx, nil, b, id)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i := range m.Catalog.Tables {
		records := slices.Concat(found[i]...)
		m.Catalog.Tables[i].setRegions(records)
		m.Records = append(m.Records, records...)
	}
	for _, c := range m.Records {
		m.Catalog.NextID = max(m.Catalog.NextID, c.Region+1)
	}
	return m, nil
}

// appendDescendants appends a region's record, or if it has split those of its daughters.
func appendDescendants(ctx context.Context, dst []*tsdb.Record, b bucket.Bucket, region uint64) ([]*tsdb.Record, error) {
	c := new(tsdb.Record)
	_, err := record.Fetch(ctx, b, record.Folder+tsdb.RecordName(region), c)
	if c.SplitInto == nil {
		return append(dst, c), err
	}
	for i := 0; i < len(c.SplitInto) && err == nil; i++ {
		dst, err = appendDescendants(ctx, dst, b, c.SplitInto[i])
	}
	return dst, err
}

var flushForSnapshot = NewCoprocessor("flush for a snapshot", func(ctx context.Context, share Share, _ *bool, _ func(bool) error) error {
	t := share.table
	return t.store.do(ctx, func(ctx context.Context) error {
		return share.withRegions(func(regions []*tsdb.Region) (err error) {
			for _, r := range regions {
				err = errors.Join(err, t.store.flush(ctx, r, t.gently()))
			}
			return err
		})
	})
})

// captureBucket is capture for a store with a bucket, of which any server may hold any region.
func (s *Store) captureBucket(ctx context.Context, m *Manifest, keep func(release func())) error {
	if err := s.RefreshCatalog(ctx); err != nil {
		return err
	}
	for _, t := range s.Tables() {
		if _, err := flushForSnapshot.Call(ctx, t, rowkey.AllSalts(), new(true)); err != nil && !errors.Is(err, ErrNoTable) {
			return fmt.Errorf("flushing for a snapshot: %w", err)
		}
	}
	stored, err := ReadManifest(ctx, s.opts.Bucket)
	if err != nil {
		return err
	}
	m.Catalog = stored.Catalog
	m.Catalog.Clock = s.clock.read().trusted
	for _, c := range stored.Records {
		m.Records = append(m.Records, c.Detached())
	}
	var p pin
	for _, f := range m.Files() {
		p.Runs = append(p.Runs, f.ID)
	}
	name, pins := pinsFolder+m.ID, &s.tenancy.pins
	keep(func() {
		pins.set(name, nil)
		if err := s.opts.Bucket.Delete(context.Background(), name); err != nil {
			s.opts.Logger.Warn("the runs of a snapshot stay until its pin has lapsed", "err", err)
		}
	})
	pins.set(name, &p)
	return p.write(ctx, s.opts.Bucket, name)
}

// A pin keeps the runs of a snapshot from garbage collection, for as long as it is rewritten.
type pin struct {
	Runs    []run.ID `json:"runs"`
	Renewal string   `json:"renewal"` // random, so that each has a new version
}

func (p pin) write(ctx context.Context, b bucket.Bucket, name string) error {
	p.Renewal = rand.Text()
	file, err := record.Encode(p)
	if err != nil {
		return err
	}
	return b.Put(ctx, name, bytes.NewReader(file))
}

// pins are those of this server's open snapshots.
type pins struct {
	mu     sync.Mutex
	byName map[string]*pin
}

func (ps *pins) set(name string, p *pin) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.byName == nil {
		ps.byName = map[string]*pin{}
	}
	if ps.byName[name] = p; p == nil {
		delete(ps.byName, name)
	}
}

func (s *Store) renewPins(ctx context.Context) (err error) {
	ps := &s.tenancy.pins
	ps.mu.Lock()
	open := maps.Clone(ps.byName)
	ps.mu.Unlock()
	for name, p := range open {
		err = errors.Join(err, p.write(ctx, s.opts.Bucket, name))
	}
	return err
}
