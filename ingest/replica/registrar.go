package replica

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	seriesName    = "__replicas__"
	formatVersion = 1
)

// A ballot is the claims that a server's own views do not settle.
type ballot struct {
	Claims             []Claim
	Now, TimeoutMillis int64
}

// A result answers one claim.
type result struct {
	Election election
	Replaced string // the replica that the claim has unseated, if any
}

// A register is the groups of a table, on the server that holds its elections.
type register struct{ groups map[string]group }

type group struct {
	election
	heard int64 // when the last term was extended, or read from storage
	held  int64 // when the leader was first held back at a hole; 0 if it is not
}

// hear takes a claim, and reports whether it has won or extended a term.
func (g *group) hear(c Claim, now, timeoutMillis int64) (granted bool) {
	isStandby := g.isStandby(c.Replica)
	if isStandby {
		g.Standby = max(g.Standby, c.Newest)
	}
	switch {
	case g.settles(c.Replica, c.Newest), isStandby && now-g.heard < timeoutMillis:
		return false
	case !isStandby && g.leavesHole(c, timeoutMillis):
		// The standby may have to wait out one timeout, and gets another in which to ask.
		if g.held = cmp.Or(g.held, now); now-g.held < 2*timeoutMillis {
			return false
		}
	}
	g.election, g.heard, g.held = g.granting(c.Replica, c.Newest, timeoutMillis), now, 0
	return true
}

type note struct {
	Version int `json:"version"`
	election
}

// turns guard the registers, by table id. They outlast a register that is
// forgotten in the middle of a write.
type turns [64]sync.Mutex

var registrar = regions.NewCoprocessor("replica.elect", func(ctx context.Context, s regions.Share, b *ballot, emit func([]result) error) error {
	results, err := hold(ctx, s, b)
	if err != nil {
		return err
	}
	return emit(results)
})

func hold(ctx context.Context, s regions.Share, b *ballot) ([]result, error) {
	locks := regions.Resident[turns](s)
	turn := &locks[s.Table().ID()%uint64(len(locks))]
	turn.Lock()
	defer turn.Unlock()

	r := regions.Local[register](s)
	if len(r.groups) > maxGroups {
		maps.DeleteFunc(r.groups, func(_ string, g group) bool { return b.Now-g.heard > 2*b.TimeoutMillis })
	}
	changed, err := r.load(ctx, s, b)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(b.Claims))
	// Leaders go first: one that shares a request with its standby is not silent.
	for _, standbys := range []bool{false, true} {
		for i, c := range b.Claims {
			g := r.groups[c.Group]
			if g.isStandby(c.Replica) != standbys {
				continue
			}
			before := g.election
			if g.hear(c, b.Now, b.TimeoutMillis) {
				if changed[c.Group] = true; standbys {
					results[i].Replaced = before.leader().Replica
				}
			}
			r.groups[c.Group] = g
		}
	}
	for i, c := range b.Claims {
		results[i].Election = r.groups[c.Group].election
	}
	if err := r.save(ctx, s, changed); err != nil {
		for name := range changed {
			delete(r.groups, name) // only storage can tell what has become of it
		}
		return nil, err
	}
	return results, nil
}

// seriesOf keeps the group in one of the labels that leave the salt at zero.
func seriesOf(group string) labelset.Set {
	return labelset.AppendLabel(labelset.AppendLabel(nil, model.MetricNameLabel, seriesName), model.MetricUnitLabel, group)
}

// load reads the groups of a ballot that r lacks, and returns their names. They
// must be saved again, since a note that can be read may not have been synced.
func (r *register) load(ctx context.Context, s regions.Share, b *ballot) (map[string]bool, error) {
	req := tsdb.Request{Family: sample.Notes, Range: sample.AllTime(), Latest: true}
	missing := map[string]bool{}
	var names []string
	for _, c := range b.Claims {
		if _, ok := r.groups[c.Group]; !ok && !missing[c.Group] {
			missing[c.Group], names, req.Sets = true, append(names, c.Group), append(req.Sets, seriesOf(c.Group))
		}
	}
	found := map[string]group{}
	var damage error
	err := s.ReadSets(ctx, req, func(i int, series *tsdb.Series) {
		var n note
		if stored := series.At(0); json.Unmarshal(stored.Blob, &n) == nil && n.Version == formatVersion {
			found[names[i]] = group{election: n.election, heard: b.Now}
		} else {
			damage = fmt.Errorf("the note of %s at %d is not of version %d", req.Sets[i], stored.Time, formatVersion)
		}
	})
	if err := errors.Join(err, damage); err != nil {
		return nil, err
	}
	if r.groups == nil {
		r.groups = map[string]group{}
	}
	maps.Copy(r.groups, found)
	return missing, nil
}

func (r *register) save(ctx context.Context, s regions.Share, names map[string]bool) error {
	if len(names) == 0 {
		return nil
	}
	var batch regions.Batch
	for name := range names {
		blob, err := json.Marshal(note{formatVersion, r.groups[name].election})
		if err != nil {
			return err
		}
		batch.Add(sample.Notes, seriesOf(name), sample.Sample{Time: sample.Timeless, Kind: sample.Bytes, Blob: blob})
	}
	written, err := s.Write(ctx, &batch)
	return cmp.Or(err, written.Cause)
}
