package master

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/rowkey"
)

// A world is a model of all that surrounds a master: etcd, the catalog and the
// servers. It fails the test as soon as two servers would serve one region.
type world struct {
	t   testing.TB
	now time.Time

	// etcd
	servers     []Server
	assignments []Assignment // in order
	revision    int64
	lastPlan    int64 // the revision of a master's last write

	regions []*region // the catalog, in order
	stopped map[ServerID]bool

	master *Master
	leader ServerID
}

type region struct {
	Range
	load   Load
	holder ServerID
}

func newWorld(t testing.TB) *world {
	return &world{t: t, now: time.Unix(0, 0), stopped: map[ServerID]bool{}}
}

func (w *world) join(id ServerID) { w.servers = append(w.servers, Server{ID: id, Mode: Active}) }

func (w *world) server(id ServerID) *Server {
	return &w.servers[slices.IndexFunc(w.servers, func(s Server) bool { return s.ID == id })]
}

// expire ends a lease. Its server has stopped serving by then.
func (w *world) expire(id ServerID) {
	w.stopped[id] = true
	w.servers = slices.DeleteFunc(w.servers, func(s Server) bool { return s.ID == id })
}

// createTable takes ids in rising order.
func (w *world) createTable(id uint64, regions int, load func(i int) Load) {
	for i, span := range rowkey.Divide(regions) {
		w.regions = append(w.regions, &region{Range: Range{id, span}, load: load(i)})
	}
}

func (w *world) dropTable(id uint64) {
	w.regions = slices.DeleteFunc(w.regions, func(r *region) bool { return r.Table == id })
}

// within returns the regions that overlap r, and the position of the first.
func (w *world) within(r Range) ([]*region, int) {
	from, _ := slices.BinarySearchFunc(w.regions, r, (*region).Compare)
	to := from
	for to < len(w.regions) && w.regions[to].Compare(r) == 0 {
		to++
	}
	return w.regions[from:to], from
}

func (w *world) isHeld(r *region) bool { return r.holder != "" && !w.stopped[r.holder] }

// split is done by the region's holder alone.
func (w *world) split(r Range) {
	found, i := w.within(r)
	if len(found) != 1 || !w.isHeld(found[0]) || found[0].Span.Width() == 1 {
		return
	}
	parent, halves := found[0], found[0].Span.Halves()
	w.regions = slices.Replace(w.regions, i, i+1,
		&region{Range{r.Table, halves[0]}, parent.load.half(), parent.holder},
		&region{Range{r.Table, halves[1]}, parent.load.half(), parent.holder})
}

// swap replaces an assignment if it is still at its revision. Like etcd's keys,
// it tells assignments apart by their first salt only.
func (w *world) swap(old Assignment, with ...Assignment) bool {
	i, found := slices.BinarySearchFunc(w.assignments, Range{old.Table, old.Span.First.Span()}, Assignment.Compare)
	end, revision := i, int64(0)
	if found && w.assignments[i].Span.First == old.Span.First {
		end, revision = i+1, w.assignments[i].Revision
	}
	if revision != old.Revision {
		return false
	}
	w.revision++
	w.assignments = slices.Replace(w.assignments, i, end, with...)
	for j := range with {
		w.assignments[i+j].Revision = w.revision
	}
	for j := max(i, 1); j <= i+len(with) && j < len(w.assignments); j++ {
		if before, a := w.assignments[j-1], w.assignments[j]; before.Compare(a.Range) >= 0 {
			w.t.Fatalf("two assignments overlap: %+v and %+v", before, a)
		}
	}
	return true
}

// act does what an assignment asks of its owner, which may have read it long ago.
func (w *world) act(a Assignment) {
	if w.stopped[a.Owner] {
		return
	}
	regions, _ := w.within(a.Range)
	for _, r := range regions {
		switch {
		case a.State == Closing && r.holder == a.Owner:
			r.holder = ""
		case a.State == Closing:
		case w.isHeld(r) && r.holder != a.Owner:
			w.t.Fatalf("%s opens %s, which %s serves", a.Owner, r.Range, r.holder)
		default:
			r.holder = a.Owner
		}
	}
	w.swap(a, a.Done())
}

func (w *world) pending() []Assignment {
	var some []Assignment
	for _, a := range w.assignments {
		if a.State != Open && !w.stopped[a.Owner] {
			some = append(some, a)
		}
	}
	return some
}

// A sighting is a view, and the last of the masters' writes that it holds.
type sighting struct {
	View
	lastPlan int64
	leader   ServerID
}

// look elects the oldest server, and returns what it sees.
func (w *world) look() sighting {
	if len(w.servers) > 0 && w.leader != w.servers[0].ID {
		w.master, w.leader = New(w.now), w.servers[0].ID
	}
	v := View{slices.Clone(w.servers), slices.Clone(w.assignments), make([]Range, len(w.regions))}
	for i, r := range w.regions {
		v.Regions[i] = r.Range
	}
	return sighting{v, w.lastPlan, w.leader}
}

// report has each running server report its regions' loads.
func (w *world) report(except ...ServerID) {
	loads := map[ServerID]map[Range]Load{}
	for _, s := range w.servers {
		if !w.stopped[s.ID] && !slices.Contains(except, s.ID) {
			loads[s.ID] = map[Range]Load{}
		}
	}
	for _, r := range w.regions {
		if own := loads[r.holder]; own != nil {
			own[r.Range] = r.load
		}
	}
	for id, own := range loads {
		w.master.Report(w.now, id, own)
	}
}

// store writes changes under the guards that the package asks for, and returns those that took effect.
func (w *world) store(from sighting, changes []Change) (stored []Change) {
	if len(w.servers) == 0 || w.servers[0].ID != from.leader || w.lastPlan != from.lastPlan {
		return nil
	}
	for _, c := range changes {
		if w.swap(c.Old, c.New...) {
			stored, w.lastPlan = append(stored, c), w.revision
		}
	}
	return stored
}

// loads sums what each server holds.
func (w *world) loads() map[ServerID]weight {
	sums := map[ServerID]weight{}
	for _, s := range w.servers {
		sums[s.ID] = weight{}
	}
	for _, r := range w.regions {
		if w.isHeld(r) {
			sum, amounts := sums[r.holder], r.load.amounts()
			sum.add(&amounts, 1)
			sums[r.holder] = sum
		}
	}
	return sums
}

func (w *world) requireOneOwnerEach() {
	require.Len(w.t, w.assignments, len(w.regions))
	live := w.loads()
	for i, r := range w.regions {
		a := w.assignments[i]
		if _, isLive := live[a.Owner]; !isLive || a.Range != r.Range || a.State != Open || a.Owner != r.holder {
			w.t.Fatalf("region %s is held by %q, and assigned as %+v", r.Range, r.holder, a)
		}
	}
}

func (w *world) describe() (text string) {
	loads := w.loads()
	for _, id := range slices.Sorted(maps.Keys(loads)) {
		l := loads[id]
		text += fmt.Sprintf("%s: %.0f regions, %.0f samples/s, %.0f GiB\n", id, l[byCount], l[byWrites], l[byBytes]/(1<<30))
	}
	return text
}
