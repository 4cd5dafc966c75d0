package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/query/promapi"
)

type statusCommand struct {
	serverFlags
	reportFlags
}

func (c *statusCommand) Run(ctx context.Context, console console) error {
	return report(ctx, console, c.serverFlags, c.reportFlags, call{path: "admin/status"}, func(s cluster.Status) []grid {
		writes, clock := "accepted", "trusted"
		if s.ReadOnly != "" {
			writes = "refused (read-only): " + s.ReadOnly
		}
		if s.Clock != "" {
			clock = "in doubt: " + s.Clock
		}
		var g grid
		if s.NoLease {
			g.add("Etcd", "out of this server's reach: it serves no regions, and what follows may be old")
		}
		g.add("Writes", writes)
		g.add("Clock", clock)
		g.add("Tables", s.Tables)
		g.add("Regions", s.Regions)
		if s.UnservedRegions > 0 {
			g.add("Unserved", fmt.Sprintf("%d of them: requests that need those wait, or get 503", s.UnservedRegions))
		}
		g.add("Series", s.Series)
		g.add("Memory", fmt.Sprintf("%s of indexes and %s of MemStores, out of %s", size(s.IndexBytes), size(s.MemStoreBytes), size(s.MemoryBudget)))
		g.add("Disk", fmt.Sprintf("%s in %d runs, and %s of WAL", size(s.RunBytes), s.Runs, size(s.WALBytes)))
		g.add("Written", fmt.Sprintf("%s by flushes and %s by compactions, since the start", size(s.FlushedBytes), size(s.CompactedBytes)))
		if !s.SizeFloor.IsZero() {
			g.add("Size limit", "has removed data of the largest tables, up to "+s.SizeFloor.Format(time.RFC3339))
		}
		if len(s.Servers) > 0 {
			return []grid{g, serverGrid(s.Servers)}
		}
		return []grid{g}
	})
}

type flushCommand struct{ serverFlags }

func (c *flushCommand) Run(ctx context.Context, console console) error {
	return c.act(ctx, console, call{method: http.MethodPost, path: "admin/flush"}, "Flushed.")
}

type compactCommand struct{ serverFlags }

func (c *compactCommand) Run(ctx context.Context, console console) error {
	return c.act(ctx, console, call{method: http.MethodPost, path: "admin/compact"}, "Compacted.")
}

type clockCommands struct {
	Confirm confirmClockCommand `cmd:"" help:"Confirm that the clock is right after a jump, so that deletion by age resumes."`
}

type confirmClockCommand struct{ serverFlags }

func (c *confirmClockCommand) Run(ctx context.Context, console console) error {
	return c.act(ctx, console, call{method: http.MethodPost, path: "admin/clock/confirm"}, "The clock is confirmed.")
}

type deleteCommand struct {
	Selectors []string `arg:"" name:"selector" sep:"none" help:"Series selectors, such as 'up{job=\"old\"}'."`
	tableFlags
	Start *instant `placeholder:"TIME" help:"The first time to delete (default: the beginning)."`
	End   *instant `placeholder:"TIME" help:"The last time to delete (default: no end)."`
}

func (*deleteCommand) Help() string {
	return `The samples are gone from answers at once, and from disk after the next major compaction ("halite compact"). ` +
		`Samples that are written later are kept, whatever their time.`
}

// Validate keeps an unset shell variable from turning a delete on the table default.
func (c *deleteCommand) Validate(parsed *kong.Context) error {
	isTableFlag := func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == "table" }
	if c.Table == "" && slices.ContainsFunc(parsed.Path, isTableFlag) {
		return errors.New("--table is empty: name a table, or leave the flag out for the one named default")
	}
	return nil
}

func (c *deleteCommand) Run(ctx context.Context, console console) error {
	form := url.Values{"match[]": c.Selectors}
	if c.Start != nil {
		form.Set("start", parameter(c.Start.Time))
	}
	if c.End != nil {
		form.Set("end", parameter(c.End.Time))
	}
	return c.act(ctx, console, call{method: http.MethodPost, path: "admin/tsdb/delete_series", table: c.Table, form: form}, "Deleted.")
}

type queriesCommands struct {
	List listQueriesCommand `cmd:"" help:"List a table's running queries and its recent slow ones."`
	Kill killQueryCommand   `cmd:"" help:"Stop a running query."`
}

type listQueriesCommand struct {
	tableFlags
	reportFlags
}

func (c *listQueriesCommand) Run(ctx context.Context, console console) error {
	return report(ctx, console, c.serverFlags, c.reportFlags, call{path: "status/queries", table: c.Table}, func(lists promapi.QueryList) []grid {
		g := grid{{"ID", "STATE", "ARRIVED", "TIME", "MEMORY", "CLIENT", "QUERY"}}
		for _, q := range append(lists.Running, lists.Slow...) {
			g.add(q.ID, q.State, q.Arrived.UTC().Format(time.RFC3339), seconds(q.Seconds).Round(time.Millisecond), size(q.PeakBytes), q.Client, q.Query)
		}
		return []grid{g}
	})
}

type killQueryCommand struct {
	ID uint64 `arg:"" help:"The query, as \"halite queries list\" numbers it."`
	tableFlags
}

func (c *killQueryCommand) Run(ctx context.Context, console console) error {
	kill := call{method: http.MethodPost, path: fmt.Sprintf("admin/queries/%d/kill", c.ID), table: c.Table}
	return c.act(ctx, console, kill, fmt.Sprintf("Killed query %d.", c.ID))
}
