package remoteread

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/fragment"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
)

const (
	// A window is the series that are encoded together: few enough to hold, and
	// enough that a tile is seldom opened twice.
	windowBytes  = 1 << 20
	windowSeries = 4096

	maxPooledBytes = 4 << 20

	// Bytes of memory.
	perSelected = 16 // for each selected series
	perSorted   = 48 // for each series of the metric being sorted, besides its labels
	perScanned  = 48 // for each sample of the series being read
)

type question struct {
	Read    tsdb.Request
	Chunked bool
}

// An encoded is one series as a TimeSeries, or as a ChunkedSeries for each frame.
type encoded struct {
	Labels   labelset.Set
	Messages [][]byte
}

// reader emits the series of a share in order of labels.
var reader = regions.NewCoprocessor("remoteread", func(ctx context.Context, s regions.Share, q *question, emit func([]encoded) error) error {
	selections, err := s.Select(ctx, q.Read)
	if err != nil {
		return fragment.StorageError(err)
	}
	r := sortedRead{ctx: ctx, account: control.FromContext(ctx), selections: selections, emit: emit, workspace: workspaces.Get().(*workspace)}
	defer r.recycle()
	r.encoder.chunked = q.Chunked
	var samples int64
	for _, selection := range selections {
		defer selection.Close()
		samples, r.series = samples+selection.Cost(), r.series+selection.Len()
		r.longest = max(r.longest, selection.UsualSamples())
	}
	defer func() { r.account.Release(r.reserved) }()
	if err := r.account.Expect(samples); err != nil {
		return err
	}
	return r.run()
})

// A ref is a selected series.
type ref struct{ selection, id uint32 }

type labelled struct {
	ref
	labels labelset.Set
}

type sortedRead struct {
	ctx             context.Context
	account         *control.Query
	selections      []*tsdb.Selection
	series, longest int
	emit            func([]encoded) error
	reserved        int64
	*workspace
}

// A workspace is the memory of a read, which a small one would spend most of its time on getting.
type workspace struct {
	sets    []byte
	sorted  []labelled
	encoder encoder
	places  map[uint32]int // in the window, by id
	ids     roaring.Bitmap
	answer  []encoded
}

var workspaces = sync.Pool{New: func() any { return &workspace{places: map[uint32]int{}} }}

func (w *workspace) bytes() int { return cap(w.sets) + perSorted*cap(w.sorted) + w.encoder.bytes() }

func (w *workspace) recycle() {
	if w.bytes() <= maxPooledBytes {
		w.answer = w.answer[:0]
		w.encoder.reset()
		w.encoder.xor.forgetPlans()
		workspaces.Put(w)
	}
}

// charge reserves the memory that r holds, and some that it is about to take.
func (r *sortedRead) charge(more int) error {
	bytes := int64(more + perSelected*r.series + perScanned*r.longest + r.bytes())
	if bytes <= r.reserved {
		return nil
	}
	err := r.account.Reserve(bytes - r.reserved)
	if err == nil {
		r.reserved = bytes
	}
	return err
}

func (r *sortedRead) run() error {
	if err := r.charge(0); err != nil {
		return err
	}
	size := min(windowSeries, max(1, windowBytes/(1+r.longest*r.encoder.usualSampleBytes())))
	groups := r.groups()
	for _, metric := range slices.Sorted(maps.Keys(groups)) {
		if err := r.sort(groups[metric]); err != nil {
			return err
		}
		for window := range slices.Chunk(r.sorted, size) {
			if err := r.encode(window); err != nil {
				return err
			}
		}
	}
	if len(r.answer) == 0 {
		return nil
	}
	return r.emit(r.answer)
}

// groups divides the series by metric. Those with a label that sorts before
// __name__, such as one in capitals, come before all others and go under "".
func (r *sortedRead) groups() map[string][]ref {
	groups := map[string][]ref{}
	for i, selection := range r.selections {
		index := selection.Index()
		for _, metric := range index.ByMetric(selection.IDs()) {
			for _, id := range metric.IDs {
				name := metric.Name
				if index.FirstLabelName(id) != model.MetricNameLabel {
					name = ""
				}
				groups[name] = append(groups[name], ref{uint32(i), id})
			}
		}
	}
	return groups
}

func (r *sortedRead) sort(group []ref) error {
	if err := r.charge(perSorted * max(0, len(group)-cap(r.sorted))); err != nil {
		return err
	}
	r.sets, r.sorted = r.sets[:0], slices.Grow(r.sorted[:0], len(group))
	for _, s := range group {
		from := len(r.sets)
		r.sets = r.selections[s.selection].Index().AppendSet(r.sets, s.id)
		if r.sorted = append(r.sorted, labelled{s, r.sets[from:]}); len(r.sorted)%windowSeries == 0 {
			if err := r.charge(len(r.sets)); err != nil { // the arrays that it has outgrown
				return err
			}
		}
	}
	slices.SortFunc(r.sorted, func(a, b labelled) int { return a.labels.Compare(b.labels) })
	return r.ctx.Err()
}

// encode adds a window to the answer, and emits that once it is large enough.
func (r *sortedRead) encode(window []labelled) error {
	first := len(r.answer)
	r.answer = append(r.answer, make([]encoded, len(window))...)
	for i, selection := range r.selections {
		r.ids.Clear()
		clear(r.places)
		for place, s := range window {
			if s.selection == uint32(i) {
				r.ids.Add(s.id)
				r.places[s.id] = place
			}
		}
		var visitErr error
		err := selection.ScanSubset(r.ctx, &r.ids, func(s *tsdb.Series) (err error) {
			place := r.places[s.ID]
			r.longest = max(r.longest, s.Len())
			if visitErr = r.charge(0); visitErr != nil {
				return visitErr
			}
			r.answer[first+place], err = r.encoder.encode(window[place].labels, s)
			return err
		})
		if visitErr != nil {
			return visitErr
		}
		if err != nil {
			return fragment.StorageError(err)
		}
	}
	r.answer = slices.DeleteFunc(r.answer, func(e encoded) bool { return len(e.Messages) == 0 })
	if len(r.encoder.out) < pieceBytes/4 {
		return nil
	}
	err := r.emit(r.answer)
	r.answer = r.answer[:0]
	r.encoder.reset()
	return err
}
