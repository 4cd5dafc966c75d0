package tsdb

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/index"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// windowsPerPass bounds the files that a rewrite has open, and their buffers.
const windowsPerPass = 16

// A rewrite copies sources into new runs, one for each window that has samples.
// Flushes and compactions differ only in their sources.
type rewrite struct {
	sources  sources
	ids      *roaring.Bitmap
	template run.Info
	policy   *Policy
	thin     bool
	pace     func(ctx context.Context, written int) error

	// Of the current pass.
	windows []window
	writers []*run.Writer
	thinner thinner
}

// rowsOf groups series by the hash of their metric, in the order of row keys.
func rowsOf(ix *index.Index, ids *roaring.Bitmap) (rows []part) {
	var metrics []part
	for _, m := range ix.ByMetric(ids) {
		metrics = append(metrics, part{m.Name, rowkey.MetricOf(m.Name), m.IDs})
	}
	slices.SortFunc(metrics, func(a, b part) int { return cmp.Compare(a.hash, b.hash) })
	for _, m := range metrics {
		if n := len(rows) - 1; n >= 0 && rows[n].hash == m.hash {
			rows[n].ids = slices.Concat(rows[n].ids, m.ids)
			slices.Sort(rows[n].ids)
		} else {
			rows = append(rows, m)
		}
	}
	return rows
}

// run writes and acquires the new runs.
func (w *rewrite) run(ctx context.Context, windows []window) (written []*run.Info, err error) {
	w.sources.keepVersions = w.policy.Families[w.template.Family].Versions - 1
	w.sources.longest, w.sources.visitsStretches = stretchSamples, true
	w.sources.maskExpired(w.policy)
	rows, all := rowsOf(w.sources.index, w.ids), w.sources.within
	for w.windows = range slices.Chunk(windows, windowsPerPass) {
		w.sources.within = all.Intersect(window{w.windows[0].first, w.windows[len(w.windows)-1].last}.times())
		if written, err = w.pass(ctx, rows, written); err != nil {
			w.sources.store.Release(filesOf(written)...)
			return nil, err
		}
	}
	return written, nil
}

func (w *rewrite) pass(ctx context.Context, rows []part, written []*run.Info) (_ []*run.Info, err error) {
	family := w.template.Family
	w.writers = w.writers[:0]
	for _, window := range w.windows {
		info := w.template
		if w.thin {
			interval := w.policy.thinning(family, window)
			info.Thinned, info.AllThinned = max(info.Thinned, interval), max(info.AllThinned, interval)
		}
		w.writers = append(w.writers, w.sources.store.NewWriter(info, w.policy.Families[family].Format, window.first, window.last))
	}
	for _, row := range rows {
		if err = w.copyRow(ctx, row); err != nil {
			break
		}
	}
	for _, writer := range w.writers {
		if err != nil || writer.IsEmpty() {
			writer.Abort()
			continue
		}
		var info run.Info
		if info, err = writer.Finish(); err == nil {
			info.Policy = w.policy.fingerprint(&info)
			written = append(written, &info)
		}
	}
	return written, err
}

func (w *rewrite) copyRow(ctx context.Context, row part) error {
	sc := openScanner(&w.sources)
	defer sc.close()
	if w.thin && w.policy.thinning(w.template.Family, w.windows[0]) > 0 {
		if err := w.thinner.prepare(ctx, sc, row); err != nil {
			return err
		}
	}
	for rest := row.ids; len(rest) > 0; {
		page, bound := part{row.metric, row.hash, rest}, run.FinalPage
		if len(rest) > run.PageSeries {
			page.ids, bound = rest[:run.PageSeries], run.PageBound(rest[run.PageSeries-1])
		}
		rest = rest[len(page.ids):]
		if err := w.copyPage(ctx, sc, page); err != nil {
			return err
		}
		for _, writer := range w.writers {
			written, err := writer.EndPage(row.hash, bound)
			if err == nil {
				err = w.pace(ctx, written)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *rewrite) copyPage(ctx context.Context, sc *scanner, page part) error {
	order, startsSet := slices.Clone(page.ids), make([]bool, len(page.ids))
	w.sources.index.SortForTiles(order, startsSet)
	next, starts := 0, false
	return sc.scan(ctx, page, order, func(s *Series) error {
		if next == 0 || order[next-1] != s.ID { // else it is a further stretch
			for starts = startsSet[next]; order[next] != s.ID; next++ { // past series without samples
				starts = starts || startsSet[next+1]
			}
			next++
		}
		w.copySeries(s, starts)
		return w.pace(ctx, 0)
	})
}

func (w *rewrite) copySeries(s *Series, startsSet bool) {
	for rest := s.Column; rest.Len() > 0; {
		day := rowkey.DayOf(rest.Times[0])
		times := sample.Range{Min: day.Start(), Max: day.End()}
		column, overwritten := rest.Between(times), s.Overwritten.Between(times)
		rest = rest.Slice(column.Len(), rest.Len())
		n := sort.Search(len(w.windows), func(i int) bool { return w.windows[i].last >= day })
		if interval := w.policy.thinning(w.template.Family, w.windows[n]); w.thin && interval > 0 {
			column, overwritten = w.thinner.thin(s.ID, &column, interval.Milliseconds()), sample.Column{}
		}
		w.writers[n].Add(s.ID, &column, &overwritten, startsSet)
	}
}

func totalSize(files []run.File) (bytes int64) {
	for _, f := range files {
		bytes += f.Size
	}
	return bytes
}
