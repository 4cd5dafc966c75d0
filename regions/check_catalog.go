package regions

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/halitedb/halite/rowkey"
)

// listRegions has load give each of the catalog's regions its record, and checks
// that they and the catalog agree. It keeps only the records that are sound.
func (in *inspection) listRegions(load func(*inspectedRegion) error) error {
	names, ids := map[string]bool{}, map[uint64]bool{}
	for i := range in.catalog.Tables {
		t := &in.catalog.Tables[i]
		var regions []*inspectedRegion
		for _, id := range t.Regions {
			r := &inspectedRegion{table: t, id: id}
			if err := load(r); err != nil {
				return err
			}
			in.vet(r)
			regions = append(regions, r)
		}
		if err := cmp.Or(in.checkEntry(t, names, ids), checkCover(regions)); err != nil {
			in.findFatal(&inspectedRegion{table: t}, err)
		}
		in.regions = append(in.regions, regions...)
	}
	in.report.Tables, in.report.Regions = len(in.catalog.Tables), len(in.regions)
	return nil
}

// findFatal notes a broken invariant in records that pass their checksums. No
// disk does that, so nothing is given up on its account.
func (in *inspection) findFatal(r *inspectedRegion, err error) {
	in.find(Finding{Table: r.table.Name, Region: r.id, Problem: err.Error(), Lost: "unknown", Fatal: true})
}

func (in *inspection) vet(r *inspectedRegion) {
	c := r.record
	if c == nil {
		return
	}
	err := c.Check()
	if c.Table != r.table.ID || c.Region != r.id {
		err = fmt.Errorf("it is that of region %d of table number %d", c.Region, c.Table)
	}
	if err != nil {
		in.findFatal(r, fmt.Errorf("the region's record is wrong: %w", err))
		r.record = nil
		return
	}
	r.span, in.logEnd = c.Span, max(in.logEnd, c.Cut)
}

func (in *inspection) checkEntry(t *CatalogTable, names map[string]bool, ids map[uint64]bool) error {
	if names[t.Name] || !tableName.MatchString(t.Name) {
		return fmt.Errorf("the catalog has the name %q twice, or may not have it", t.Name)
	}
	names[t.Name] = true
	for _, id := range append([]uint64{t.ID}, t.Regions...) {
		if ids[id] || id >= in.catalog.NextID {
			return fmt.Errorf("the catalog gives out the number %d twice", id)
		}
		ids[id] = true
	}
	_, err := compileSchema(t.Schema)
	return err
}

// checkCover makes sure that a table's regions hold every salt once. Those whose
// record is lost get spans that fill the gaps between the others.
func checkCover(regions []*inspectedRegion) error {
	next := 0 // the first salt not yet covered
	for len(regions) > 0 {
		lost := slices.IndexFunc(regions, func(r *inspectedRegion) bool { return r.record != nil })
		end := math.MaxUint16 + 1
		if lost < 0 {
			lost = len(regions)
		} else {
			end = int(regions[lost].span.First)
		}
		spans := divideGap(next, end, lost)
		if end < next || len(spans) != lost {
			return fmt.Errorf("its regions do not hold the salts from %04x on exactly once", min(next, end))
		}
		for i, span := range spans {
			regions[i].span = span
		}
		if next, regions = end, regions[lost:]; len(regions) > 0 {
			next, regions = int(regions[0].span.Last)+1, regions[1:]
		}
	}
	if next <= math.MaxUint16 {
		return fmt.Errorf("no region holds the salts from %04x on", next)
	}
	return nil
}

// divideGap cuts the salts from first up to end into n aligned spans, if it can.
func divideGap(first, end, n int) (spans []rowkey.Span) {
	for first < end {
		width := math.MaxUint16 + 1
		for first%width != 0 || first+width > end {
			width /= 2
		}
		spans = append(spans, rowkey.Span{First: rowkey.Salt(first), Last: rowkey.Salt(first + width - 1)})
		first += width
	}
	for len(spans) > 0 && len(spans) < n {
		widest := slices.MaxFunc(spans, func(a, b rowkey.Span) int { return a.Width() - b.Width() })
		if widest.Width() == 1 {
			break
		}
		i, halves := slices.Index(spans, widest), widest.Halves()
		spans = slices.Replace(spans, i, i+1, halves[:]...)
	}
	return spans
}
