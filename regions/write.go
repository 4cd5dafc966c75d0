package regions

import (
	"context"
	"errors"
	"slices"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
)

// A slice is how much of a batch is written at a time. New series are copied several
// times on their way in, so a huge batch of them must meet the budget in steps.
const (
	sliceSeries     = 1 << 14
	sliceLabelBytes = 4 << 20
)

// writeScratch is the state of one Table.Write.
type writeScratch struct {
	batch   *Batch
	written Written
	limits  timeLimits

	series []Series // the current slice of the batch
	first  int      // where in the batch that starts
	places []place  // of each series
	// The labels of the series that missed the cache.
	sets       []byte
	setEnds    []int32 // of each series; those that were not parsed are empty
	spare      []byte
	created    int        // series, in all slices
	unadmitted int        // entries, in all slices
	meter      LabelMeter // of all slices

	application application
	writes      []tsdb.Write // by region
	away        []awayEntry
	parcels     []parcel // by leg
}

// Write stores a batch, and returns once it is durable. What can never be stored
// is refused and counted, and the rest goes in. After an error some may have gone
// in, and the caller should send all of it again.
func (t *Table) Write(ctx context.Context, b *Batch) (Written, error) {
	t.store.throttle.noteRequest()
	w := &b.scratch
	w.batch, w.written, w.meter, w.created, w.unadmitted = b, Written{}, LabelMeter{}, 0, 0
	w.limits.reset(t, b.Samples.Times)
	for w.first = 0; w.first < len(b.Series); w.first += len(w.series) {
		w.series = b.Series[w.first:min(len(b.Series), w.first+sliceSeries)]
		if err := t.writeSlice(ctx, w); err != nil {
			return Written{}, unavailable(err)
		}
	}
	if w.limits.refused && w.limits.clock.doubt != "" {
		return Written{}, errorOf(ErrUnavailable, "%s, so it cannot judge %w", w.limits.clock.doubt, w.written.Cause)
	}
	t.store.metrics.count(w.written)
	t.holdBack(ctx, w.created, w.unadmitted)
	return w.written, nil
}

func (t *Table) writeSlice(ctx context.Context, w *writeScratch) error {
	if err := t.admit(ctx); err != nil {
		t.store.metrics.pushedBack.Inc()
		return err
	}
	departure := t.store.nextDeparture()
	// Until convoys leave, this server's own part joins one too.
	direct := t.store.serving() == nil && (w.batch.staysHere || departure.IsZero())
	a := &w.application
	*a = application{samples: &w.batch.Samples, labels: w, oldest: w.limits.oldestAccepted(), now: w.limits.clock.now}
	err := t.apply(a, func(l *layout) ([]tsdb.Write, error) {
		if w.batch.staysHere && !w.batch.tenure.lasts(t) {
			return nil, errMoved
		}
		w.places = slices.Grow(w.places[:0], len(w.series))[:len(w.series)]
		t.cache.lookup(w.series, w.places)
		w.cut(l, direct)
		return w.writes, nil
	}, func(write *tsdb.Write) {
		for family, entries := range write.Entries {
			for _, e := range entries {
				w.count(sample.Family(family), e)
			}
		}
		w.created += write.Created
		w.unadmitted += len(write.Rejected)
		for _, e := range write.Rejected {
			w.refuse(e.Tag, e.To-e.From, func() error { return a.gate.refusal(w.labelsOf(e)) })
		}
	})
	switch {
	case err != nil:
		return errors.Join(err, t.commit(a))
	case len(w.away) == 0:
		return t.commitAndLearn(w)
	case t.store.peers == nil || w.batch.staysHere: // without peers, another instance has taken over
		return errors.Join(errMoved, t.commit(a))
	}
	return t.forward(ctx, w, departure, func() error { return t.commitAndLearn(w) })
}

// cut divides the slice by salt, among the regions here and w.away. It ends the
// slice early if the labels of its new series are long.
func (w *writeScratch) cut(l *layout, direct bool) {
	w.writes, w.away = resetWrites(w.writes, len(l.regions)), w.away[:0]
	w.sets, w.setEnds = w.sets[:0], w.setEnds[:0]
	for i, s := range w.series {
		if len(w.sets) >= sliceLabelBytes {
			w.series, w.places = w.series[:i], w.places[:i]
			break
		}
		place := &w.places[i]
		var err error
		if !place.known && s.From < s.To {
			err = w.parseLabels(place, i)
		}
		w.setEnds = append(w.setEnds, int32(len(w.sets)))
		if err != nil {
			w.refuse(int32(i), s.To-s.From, func() error { return err })
			continue
		}
		region, entry := l.regionOf(place.salt), memstore.Entry{ID: place.id, From: s.From, To: s.To, Tag: int32(i)}
		if !direct {
			region = -1
		}
		if w.limits.allAccepted {
			w.add(region, s.Family, entry)
		} else {
			w.addAccepted(region, s.Family, entry)
		}
	}
}

func (w *writeScratch) parseLabels(place *place, series int) error {
	grown, err := w.meter.AppendSet(w.batch.Labels, w.sets, w.first+series)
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

// add gives an entry to a region, by its position in the layout; -1 is one that is not here.
func (w *writeScratch) add(region int, family sample.Family, e memstore.Entry) {
	switch {
	case e.From == e.To:
	case region < 0:
		w.away = append(w.away, awayEntry{e, family})
	default:
		entries := &w.writes[region].Entries[family]
		*entries = append(*entries, e)
	}
}

// count adds an entry that a region has taken to w.written.
func (w *writeScratch) count(family sample.Family, e memstore.Entry) {
	cells, kinds := int(e.To-e.From), w.batch.Samples.Kinds
	if family == sample.Exemplars {
		w.written.Exemplars += cells
		return
	}
	w.written.Samples += cells
	for i := e.From; i < e.To && len(kinds) > 0; i++ {
		if kinds[i].IsHistogram() {
			w.written.Samples--
			w.written.Histograms++
		}
	}
}

// addAccepted adds the stretches of an entry that lie within the time limits.
func (w *writeScratch) addAccepted(region int, family sample.Family, e memstore.Entry) {
	labels := func() labelset.Set { return w.labelsOf(e) }
	times := w.batch.Samples.Times
	accepted := w.limits.of(family, times[e.From:e.To], labels)
	stretch := e
	for i := e.From; i < e.To; i++ {
		if !w.limits.takes(times[i], accepted) {
			stretch.To = i
			w.add(region, family, stretch)
			stretch.From = i + 1
			w.limits.refused = true
			w.refuse(e.Tag, 1, func() error { return refusal(labels(), times[i], accepted) })
		}
	}
	stretch.To = e.To
	w.add(region, family, stretch)
}

func (w *writeScratch) refuse(series, cells int32, cause func() error) {
	w.batch.NoteRefused(w.first + int(series))
	if w.written.Cause == nil {
		w.written.Cause = cause()
	}
	w.written.Refused += int(cells)
}
