package regions

import (
	"context"
	"errors"
	"slices"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
	"github.com/halitedb/halite/tsdb/wal"
)

// sliceSeries is how much of a batch is written at a time. New series are copied
// several times on their way in, so a huge batch of them must meet the budget in steps.
const sliceSeries = 1 << 14

// writeScratch is the state of one Table.Write.
type writeScratch struct {
	batch   *Batch
	written Written
	limits  timeLimits

	series []Series // the current slice of the batch
	first  int      // where in the batch that starts
	places []place  // of each series
	// The labels of the series that missed the cache.
	sets    []byte
	setEnds []int32 // of each series; those that were not parsed are empty
	spare   []byte

	writes []tsdb.Write // by region
}

// Write stores a batch, and returns once it is durable. What can never be stored
// is refused and counted, and the rest goes in. After an error some may have gone
// in, and the caller should send all of it again.
func (t *Table) Write(ctx context.Context, b *Batch) (Written, error) {
	t.store.throttle.noteRequest()
	w := &b.scratch
	w.batch, w.written = b, Written{}
	w.limits.reset(t, b.Samples.Times)
	for w.first = 0; w.first < len(b.Series); w.first += sliceSeries {
		w.series = b.Series[w.first:min(len(b.Series), w.first+sliceSeries)]
		if err := t.writeSlice(ctx, w); err != nil {
			return Written{}, unavailable(err)
		}
	}
	if w.limits.refused && w.limits.clock.doubt != "" {
		return Written{}, errorOf(ErrUnavailable, "%s, so it cannot judge %w", w.limits.clock.doubt, w.written.Cause)
	}
	t.store.metrics.count(w.written)
	return w.written, nil
}

func (t *Table) writeSlice(ctx context.Context, w *writeScratch) error {
	if err := t.admit(ctx); err != nil {
		t.store.metrics.pushedBack.Inc()
		return err
	}
	w.places = slices.Grow(w.places[:0], len(w.series))[:len(w.series)]
	t.cache.lookup(w.series, w.places)
	position, err := t.apply(w)
	if position > 0 {
		t.changes.note(w.limits.oldestAccepted())
	}
	if err != nil {
		position = t.store.log.Last() // a log that has failed resumes on a sync
	}
	return errors.Join(err, t.store.log.Sync(position))
}

// apply cuts the slice by salt and gives each region its part. It returns the
// position through which the log must be synced.
func (t *Table) apply(w *writeScratch) (last wal.Position, err error) {
	t.layoutMu.RLock()
	defer t.layoutMu.RUnlock()
	regions := t.layout.regions
	if len(regions) == 0 {
		return 0, errNoTable(t.name)
	}
	w.writes = slices.Grow(w.writes[:0], len(regions))[:len(regions)]
	for i := range w.writes {
		w.writes[i].Reset()
	}
	w.cut(&t.layout)
	noNewSeries := t.store.indexIsFull()
	for i, r := range regions {
		write := &w.writes[i]
		if write.IsEmpty() {
			continue
		}
		write.Samples, write.Labels, write.NoNewSeries = &w.batch.Samples, w, noNewSeries
		position, writeErr := r.Write(write, w.limits.clock.now)
		if writeErr != nil {
			err = writeErr
			continue
		}
		last = position
		t.cache.learn(w.series, w.places, write)
		w.count(write)
		for _, e := range write.Rejected {
			w.refuse(int(e.To-e.From), func() error { return t.store.errIndexFull(w.labelsOf(e)) })
		}
	}
	return last, err
}

func (w *writeScratch) cut(l *layout) {
	w.sets, w.setEnds = w.sets[:0], w.setEnds[:0]
	for i, s := range w.series {
		place := &w.places[i]
		var err error
		if !place.known && s.From < s.To {
			err = w.parseLabels(place, i)
		}
		w.setEnds = append(w.setEnds, int32(len(w.sets)))
		if err != nil {
			w.refuse(int(s.To-s.From), func() error { return err })
			continue
		}
		write, entry := &w.writes[l.regionOf(place.salt)], memstore.Entry{ID: place.id, From: s.From, To: s.To, Tag: int32(i)}
		if w.limits.allAccepted {
			add(write, s.Family, entry)
		} else {
			w.addAccepted(write, s.Family, entry)
		}
	}
}

func (w *writeScratch) parseLabels(place *place, series int) error {
	grown, err := w.batch.Labels.AppendSet(w.sets, w.first+series)
	if err == nil {
		place.salt, w.sets = grown[len(w.sets):].Salt(), grown
	}
	return err
}

// LabelSet implements tsdb.Labeler.
func (w *writeScratch) LabelSet(series int32) (set labelset.Set, err error) {
	from := int32(0)
	if series > 0 {
		from = w.setEnds[series-1]
	}
	if to := w.setEnds[series]; from < to {
		return w.sets[from:to], nil
	}
	w.spare, err = w.batch.Labels.AppendSet(w.spare[:0], w.first+int(series))
	return w.spare, err
}

// labelsOf is LabelSet for an entry whose labels have passed before.
func (w *writeScratch) labelsOf(e memstore.Entry) labelset.Set {
	set, _ := w.LabelSet(e.Tag)
	return set
}

func add(write *tsdb.Write, family sample.Family, e memstore.Entry) {
	if e.From < e.To {
		write.Entries[family] = append(write.Entries[family], e)
	}
}

// count adds what a region has taken to w.written.
func (w *writeScratch) count(write *tsdb.Write) {
	kinds := w.batch.Samples.Kinds
	for family, entries := range write.Entries {
		cells, histograms := 0, 0
		for _, e := range entries {
			cells += int(e.To - e.From)
			for i := e.From; i < e.To && len(kinds) > 0; i++ {
				if kinds[i].IsHistogram() {
					histograms++
				}
			}
		}
		if sample.Family(family) == sample.Exemplars {
			w.written.Exemplars += cells
		} else {
			w.written.Samples += cells - histograms
			w.written.Histograms += histograms
		}
	}
}

// addAccepted adds the stretches of an entry that lie within the time limits.
func (w *writeScratch) addAccepted(write *tsdb.Write, family sample.Family, e memstore.Entry) {
	labels := func() labelset.Set { return w.labelsOf(e) }
	times := w.batch.Samples.Times
	accepted := w.limits.of(family, times[e.From:e.To], labels)
	stretch := e
	for i := e.From; i < e.To; i++ {
		if !accepted.Contains(times[i]) {
			stretch.To = i
			add(write, family, stretch)
			stretch.From = i + 1
			w.limits.refused = true
			w.refuse(1, func() error { return refusal(labels(), times[i], accepted) })
		}
	}
	stretch.To = e.To
	add(write, family, stretch)
}

func (w *writeScratch) refuse(cells int, cause func() error) {
	if w.written.Cause == nil {
		w.written.Cause = cause()
	}
	w.written.Refused += cells
}
