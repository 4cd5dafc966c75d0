package admin

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/rowkey"
)

// Usage is what a table takes of each of its regions.Limits. The rates are over
// the last minute, and the figures of queries are those of the server that answers.
type Usage struct {
	ActiveSeries       int64 `json:"activeSeries"`
	NewSeriesPerMinute int64 `json:"newSeriesPerMinute"`
	SamplesPerSecond   int64 `json:"samplesPerSecond"`
	QueryMemoryBytes   int64 `json:"queryMemoryBytes"`
	QueryConcurrency   int64 `json:"queryConcurrency"`
}

// A serverUsage says who it is from, as a server may be asked twice while a region moves.
type serverUsage struct {
	Server uint64
	regions.Consumption
}

type serverID struct {
	once sync.Once
	id   uint64
}

var askUsage = regions.NewCoprocessor("usage", func(_ context.Context, s regions.Share, _ *struct{}, emit func(serverUsage) error) error {
	self := regions.Resident[serverID](s)
	self.once.Do(func() { self.id = rand.Uint64() })
	return emit(serverUsage{self.id, s.Table().Consumption()})
})

// usages returns the usage of each table, or nil for one whose servers did not all answer in time.
func (a api) usages(ctx context.Context, tables ...*regions.Table) []*Usage {
	const patience, atOnce = 3 * time.Second, 16
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	usages, loads := make([]*Usage, len(tables)), a.Queries.Loads()
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, t := range tables {
		group.Go(func() error {
			answers, err := askUsage.Call(ctx, t, rowkey.AllSalts(), &struct{}{})
			if err == nil {
				usages[i] = sum(answers)
				usages[i].QueryMemoryBytes, usages[i].QueryConcurrency = loads[t.Name()].Bytes, loads[t.Name()].Running
			}
			return nil
		})
	}
	_ = group.Wait()
	return usages
}

func sum(answers []serverUsage) *Usage {
	var u Usage
	var samples int64
	seen := map[uint64]bool{}
	for _, a := range answers {
		if !seen[a.Server] {
			seen[a.Server] = true
			u.ActiveSeries += a.ActiveSeries
			u.NewSeriesPerMinute += a.RecentSeries
			samples += a.RecentSamples
		}
	}
	u.SamplesPerSecond = int64(math.Ceil(float64(samples) / 60))
	return &u
}
