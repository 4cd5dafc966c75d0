package tsdb

import (
	"context"
	"math"

	"github.com/halitedb/halite/tsdb/sample"
)

// CountActive returns how many series have a sample or an exemplar in a MemStore,
// or a sample in a run from the hour of since on.
func (r *Region) CountActive(ctx context.Context, since int64, p *Policy) (int, error) {
	r.writeMu.Lock() // a write under way has made its series, and not yet stored their samples
	v := r.view
	r.writeMu.Unlock()
	flushed := v.index.All()
	all := flushed.GetCardinality()
	for _, m := range v.mems {
		m.families[sample.Samples].WithIDs(flushed.AndNot)
		m.families[sample.Exemplars].WithIDs(flushed.AndNot)
	}
	inMemory := all - flushed.GetCardinality()

	hours := wholeHours(sample.Range{Min: since, Max: math.MaxInt64})
	src, _, err := r.acquireSources(sample.Samples, hours, p)
	if err != nil {
		return 0, err
	}
	defer src.release()
	flushed.And(src.index.All()) // the index may have been pruned since
	src.maskExpired(p)
	err = src.keepPresent(ctx, flushed, src.within.Min > hours.Min)
	return int(inMemory + flushed.GetCardinality()), r.annotate(err)
}
