package regions

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb"
)

// A Table is one tenant's series, divided among regions by salt. It is safe for
// concurrent use.
type Table struct {
	store  *Store
	id     uint64
	name   string
	schema atomic.Pointer[compiledSchema]
	// altered is that of the catalog entry that schema is from. Store.tablesMu guards it.
	altered uint64

	cache     seriesCache
	changes   changes
	unsynced  unsynced
	convoys   convoys
	elsewhere elsewhere
	horizon   atomic.Int64 // the latest of any policy so far
	locals    sync.Map     // see Local
	quota     quota
	farDays   farDays

	dropped atomic.Bool
	adminMu sync.Mutex // held to split or drop
	// layoutMu is held for reading during a write, so that it lands in regions
	// that are still the table's.
	layoutMu sync.RWMutex
	layout   layout // of the regions on this server
}

// A layout maps salts to regions. Its slices are never modified.
type layout struct {
	regions []*tsdb.Region // in order of salt
	route   []int32        // from the top bits of a salt to a position in regions, or -1
	shift   int
	salts   int // that the regions hold together
}

func newLayout(regions []*tsdb.Region) layout {
	l := layout{regions: regions, shift: 16}
	for _, r := range regions {
		l.shift = min(l.shift, bits.TrailingZeros(uint(r.Span().Width())))
		l.salts += r.Span().Width()
	}
	l.route = slices.Repeat([]int32{-1}, (math.MaxUint16+1)>>l.shift)
	for i, r := range regions {
		for top := int(r.Span().First) >> l.shift; top <= int(r.Span().Last)>>l.shift; top++ {
			l.route[top] = int32(i)
		}
	}
	return l
}

// regionOf returns the position of the region that holds a salt, or -1 if that is not here.
func (l *layout) regionOf(salt rowkey.Salt) int { return int(l.route[uint32(salt)>>l.shift]) }

// changeLayout replaces the regions by what change makes of a copy, while no write is under way.
func (t *Table) changeLayout(change func([]*tsdb.Region) []*tsdb.Region) {
	t.layoutMu.Lock()
	defer t.layoutMu.Unlock()
	regions := change(slices.Clone(t.layout.regions))
	slices.SortFunc(regions, func(a, b *tsdb.Region) int { return cmp.Compare(a.Span().First, b.Span().First) })
	t.layout = newLayout(regions)
}

func newTable(s *Store, entry CatalogTable, schema *compiledSchema, regions []*tsdb.Region) *Table {
	t := &Table{store: s, id: entry.ID, name: entry.Name, altered: entry.Altered, layout: newLayout(regions)}
	t.schema.Store(schema)
	t.horizon.Store(math.MinInt64)
	t.cache.bytes = &s.env.IndexBytes
	return t
}

// Name returns the table's name.
func (t *Table) Name() string { return t.name }

// ID returns a number that no other table of the store has had, whatever its name.
func (t *Table) ID() uint64 { return t.id }

// Schema returns a copy of the table's settings, with defaults filled in.
func (t *Table) Schema() Schema { return t.schema.Load().clone() }

func (t *Table) regionList() []*tsdb.Region {
	t.layoutMu.RLock()
	defer t.layoutMu.RUnlock()
	return t.layout.regions
}

// region returns a region of the table, if it is on this server.
func (t *Table) region(id uint64) *tsdb.Region {
	for _, r := range t.regionList() {
		if r.ID() == id {
			return r
		}
	}
	return nil
}

// withRegions calls try with the table's regions on this server, and again with
// the new ones for as long as it meets a region that has split or left.
func (t *Table) withRegions(try func([]*tsdb.Region) error) error {
	for {
		regions := t.regionList()
		if t.dropped.Load() {
			return errNoTable(t.name)
		}
		if err := try(regions); !errors.Is(err, tsdb.ErrRetired) {
			return err
		}
	}
}

// eachRegion calls do with every region, at least once, and goes on after an error.
func (t *Table) eachRegion(workers int, do func(*tsdb.Region) error) error {
	return t.withRegions(func(regions []*tsdb.Region) error {
		errs := make([]error, len(regions))
		var group errgroup.Group
		group.SetLimit(workers)
		for i, r := range regions {
			if workers == 1 {
				errs[i] = do(r)
			} else {
				group.Go(func() error { errs[i] = do(r); return nil })
			}
		}
		return errors.Join(group.Wait(), errors.Join(errs...))
	})
}

// Select is Share.Select on the whole table, all of which must be on this server.
// It lets tests look at what was stored; what must work in a cluster goes through a Coprocessor.
func (t *Table) Select(ctx context.Context, req tsdb.Request) ([]*tsdb.Selection, error) {
	return t.share([]rowkey.Span{rowkey.AllSalts()}).Select(ctx, req)
}
