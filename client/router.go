package client

import (
	"context"
	"maps"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/rowkey"
)

const (
	// refreshGap bounds how often the regions are asked for.
	refreshGap = 250 * time.Millisecond
	// shunTime is how long a server that has failed gets no direct calls.
	shunTime = 10 * time.Second
)

// A Region is the series of a table whose salts lie in a span.
type Region struct {
	ID    uint64
	Salts rowkey.Span
	// Address is the host and port of its server; empty on a single node, and while it has none.
	Address string
}

// Regions returns the table's regions, in order of salt.
func (c *Client) Regions(ctx context.Context) (regions []Region, _ error) {
	err := c.call(ctx, "", func(server rowsv1.RowsClient) (err error) {
		regions, err = listRegions(ctx, server)
		return err
	})
	return regions, err
}

func listRegions(ctx context.Context, server rowsv1.RowsClient) (regions []Region, _ error) {
	reply, err := server.Regions(ctx, new(rowsv1.RegionsRequest))
	for _, r := range reply.GetRegions() {
		salts, err := rowkey.ParseSpan(r.Salts)
		if err != nil {
			return nil, err
		}
		regions = append(regions, Region{r.Id, salts, r.Address})
	}
	return regions, err
}

// A router knows where regions are. It learns in the background, and only once a
// call has been forwarded: so no call waits for it, and a single node is never asked.
type router struct {
	client *Client
	routes atomic.Pointer[routes]

	mu         sync.Mutex // held to replace routes, and guards the rest
	notBefore  time.Time
	stopped    bool
	refreshing sync.WaitGroup
}

// routes are never modified.
type routes struct {
	regions []Region
	shunned map[string]time.Time // each until the first refresh after this time
}

func (r *router) init(c *Client) {
	r.client = c
	r.routes.Store(&routes{shunned: map[string]time.Time{}})
}

// stop awaits a refresh, which ends with the client's connections.
func (r *router) stop() {
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.refreshing.Wait()
}

// owner returns the address of a series' server, or "" to use the given ones.
func (r *routes) owner(labels Labels) string {
	if len(r.regions) == 0 {
		return ""
	}
	salt := labels.Salt()
	i := sort.Search(len(r.regions), func(i int) bool { return r.regions[i].Salts.Last >= salt })
	if i == len(r.regions) {
		return ""
	}
	address := r.regions[i].Address
	if _, isShunned := r.shunned[address]; isShunned {
		return ""
	}
	return address
}

func (r *router) shun(address string) {
	r.mu.Lock()
	old := r.routes.Load()
	shunned := maps.Clone(old.shunned)
	shunned[address] = time.Now().Add(shunTime)
	r.routes.Store(&routes{old.regions, shunned})
	r.mu.Unlock()
	r.refresh()
}

// refresh asks for the regions, unless that has just been done.
func (r *router) refresh() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped || r.client.settings.noRouting || time.Now().Before(r.notBefore) {
		return
	}
	r.notBefore = time.Now().Add(shunTime) // stays so if the caller may not list regions
	r.refreshing.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), shunTime)
		defer cancel()
		var regions []Region
		err := r.client.trySeeds(func(server rowsv1.RowsClient) (err error) {
			regions, err = listRegions(ctx, server)
			return err
		})
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			shunned := maps.Clone(r.routes.Load().shunned)
			maps.DeleteFunc(shunned, func(_ string, until time.Time) bool { return time.Now().After(until) })
			r.routes.Store(&routes{regions, shunned})
			r.notBefore = time.Now().Add(refreshGap)
		}
	})
}
