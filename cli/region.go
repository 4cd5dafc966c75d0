package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/cluster/activity"
)

type regionCommands struct {
	List     listRegionsCommand   `cmd:"" help:"List a table's regions, with their owners and load."`
	Split    splitRegionCommand   `cmd:"" help:"Halve a region, while writes and queries go on."`
	Move     moveRegionCommand    `cmd:"" help:"Move a region to another server of the cluster, and pin it there."`
	Release  releaseRegionCommand `cmd:"" help:"Let the balancer move a pinned region again."`
	Activity activityCommand      `cmd:"" help:"List the latest splits, moves, flushes and compactions of all tables."`
}

type listRegionsCommand struct {
	tableFlags
	reportFlags
}

func (c *listRegionsCommand) Run(ctx context.Context, console console) error {
	return report(ctx, console, c.serverFlags, c.reportFlags, call{path: "admin/regions", table: c.Table}, func(list []cluster.Region) []grid {
		return []grid{regionGrid(list)}
	})
}

func regionGrid(list []cluster.Region) grid {
	g := grid{{"REGION", "SALTS", "OWNER", "SERIES", "WRITES/S", "READS/S", "RUNS", "DISK", "MEMSTORE", "INDEX", "STATE"}}
	for _, r := range list {
		state := cmp.Or(r.Damage, r.State)
		if r.Pinned {
			state += ", pinned"
		}
		g.add(r.ID, r.Span, cmp.Or(r.Owner, "-"), r.Series, perSecond(r.Writes), perSecond(r.Reads), r.Runs,
			size(r.RunBytes), size(r.MemStoreBytes), size(r.IndexBytes), state)
	}
	return g.withoutEmptyColumn("OWNER")
}

func perSecond(rate float64) string { return fmt.Sprintf("%.0f", rate) }

// withoutEmptyColumn drops a column that has only dashes, as those about servers do outside a cluster.
func (g grid) withoutEmptyColumn(heading string) grid {
	column := slices.Index(g[0], heading)
	if !slices.ContainsFunc(g[1:], func(row []string) bool { return row[column] != "-" }) {
		for i, row := range g {
			g[i] = slices.Delete(row, column, column+1)
		}
	}
	return g
}

// regionArgument names a region of a table.
type regionArgument struct {
	ID uint64 `arg:"" help:"The region, as \"halite region list\" numbers it."`
	tableFlags
}

func (r regionArgument) call(verb string, form url.Values) call {
	return call{method: http.MethodPost, path: fmt.Sprintf("admin/regions/%d/%s", r.ID, verb), table: r.Table, form: form}
}

type splitRegionCommand struct{ regionArgument }

func (c *splitRegionCommand) Run(ctx context.Context, console console) error {
	return c.act(ctx, console, c.call("split", nil), fmt.Sprintf("Split region %d.", c.ID))
}

type moveRegionCommand struct {
	regionArgument
	Server string `arg:"" help:"The server's HOST:PORT, as \"halite status\" lists it."`
}

func (c *moveRegionCommand) Run(ctx context.Context, console console) error {
	return c.act(ctx, console, c.call("move", url.Values{"server": {c.Server}}),
		fmt.Sprintf("Moved region %d to %s. It stays there until \"halite region release\", or until that server drains or stops.", c.ID, c.Server))
}

type releaseRegionCommand struct{ regionArgument }

func (c *releaseRegionCommand) Run(ctx context.Context, console console) error {
	return c.act(ctx, console, c.call("release", nil), fmt.Sprintf("The balancer may move region %d.", c.ID))
}

type activityCommand struct {
	serverFlags
	reportFlags
}

func (c *activityCommand) Run(ctx context.Context, console console) error {
	return report(ctx, console, c.serverFlags, c.reportFlags, call{path: "admin/activity"}, func(events []activity.Event) []grid {
		g := grid{{"TIME", "TABLE", "REGION", "SALTS", "SERVER", "EVENT", "DETAIL"}}
		for _, e := range events {
			g.add(e.Time.Format(time.RFC3339), e.Table, e.Region, e.Span, cmp.Or(e.Server, "-"), e.Kind, e.Detail)
		}
		return []grid{g.withoutEmptyColumn("SERVER")}
	})
}
