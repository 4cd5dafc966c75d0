package cli

import (
	"cmp"

	"github.com/halitedb/halite/server/admin"
)

// limitFlags are nil where a limit is to be left alone.
type limitFlags struct {
	MaxActiveSeries       *countLimit `placeholder:"N" help:"Refuse new series while the table has this many active ones."`
	MaxNewSeriesPerMinute *countLimit `placeholder:"N" help:"Refuse new series that come faster than this."`
	MaxSamplesPerSecond   *countLimit `placeholder:"N" help:"Make senders retry while they write faster than this."`
	MaxQueryMemory        *sizeLimit  `placeholder:"SIZE" help:"The most memory for the table's queries together, on each server."`
	MaxQueryConcurrency   *countLimit `placeholder:"N" help:"The table's queries that run at once on each server; the others wait."`
}

// These are a count and a size, or "off", which is zero.
type (
	countLimit count
	sizeLimit  size
)

func (l *countLimit) UnmarshalText(text []byte) error {
	if *l = 0; string(text) == "off" {
		return nil
	}
	return (*count)(l).UnmarshalText(text)
}

func (l *sizeLimit) UnmarshalText(text []byte) error {
	if *l = 0; string(text) == "off" {
		return nil
	}
	return (*size)(l).UnmarshalText(text)
}

func (f limitFlags) patch() members {
	limits := members{}
	put(limits, "activeSeries", f.MaxActiveSeries)
	put(limits, "newSeriesPerMinute", f.MaxNewSeriesPerMinute)
	put(limits, "samplesPerSecond", f.MaxSamplesPerSecond)
	put(limits, "queryMemoryBytes", f.MaxQueryMemory)
	put(limits, "queryConcurrency", f.MaxQueryConcurrency)
	return limits
}

// limitGrid shows each limit beside what the table takes of it.
func limitGrid(t admin.Table) grid {
	g := grid{{"LIMIT ON", "USED", "LIMIT"}}
	used, limits := cmp.Or(t.Usage, new(admin.Usage)), t.Schema.Limits
	add := func(name string, used, limit any, isSet bool) {
		if t.Usage == nil {
			used = "unknown"
		}
		if !isSet {
			limit = "off"
		}
		g.add(name, used, limit)
	}
	add("Active series", used.ActiveSeries, limits.ActiveSeries, limits.ActiveSeries > 0)
	add("New series a minute", used.NewSeriesPerMinute, limits.NewSeriesPerMinute, limits.NewSeriesPerMinute > 0)
	add("Samples a second", used.SamplesPerSecond, limits.SamplesPerSecond, limits.SamplesPerSecond > 0)
	add("Query memory", size(used.QueryMemoryBytes), size(limits.QueryMemoryBytes), limits.QueryMemoryBytes > 0)
	add("Queries at once", used.QueryConcurrency, limits.QueryConcurrency, limits.QueryConcurrency > 0)
	return g
}
