package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

// defaultSteps is about how many points a range query returns when no step is given.
const defaultSteps = 60

type queryCommand struct {
	Expression string `arg:"" help:"A PromQL expression. Put -- before one that starts with a minus sign."`
	tableFlags

	Time  *instant `xor:"start,end" placeholder:"TIME" help:"Evaluate at this time (default: now)."`
	Start *instant `xor:"start" placeholder:"TIME" help:"Evaluate over a range that starts at this time."`
	Since duration `xor:"start" placeholder:"DURATION" help:"Evaluate over a range of this length, such as 2h."`
	End   *instant `xor:"end" placeholder:"TIME" help:"The end of the range (default: now)."`
	Step  duration `placeholder:"DURATION" help:"The time between a range's points (default: a sixtieth of it, in whole seconds)."`

	Format  string `short:"o" enum:"table,json,csv" default:"table" placeholder:"FORMAT" help:"One of table, json and csv (default: ${default})."`
	Explain bool   `help:"Also show the plan, what was read and the time of each stage, on standard error."`
}

func (*queryCommand) Help() string {
	return `A time is written as 2026-03-01T12:00:00Z, 2026-03-01 (in UTC) or seconds since 1970.

Examples:

    halite query 'up'
    halite query 'sum by (job) (rate(http_requests_total[5m]))' --since 2h --step 5m -o csv
    halite query 'max_over_time(up[1d])' --explain`
}

func (c *queryCommand) isRange() bool { return c.Start != nil || c.Since != 0 }

func (c *queryCommand) Validate() error {
	if !c.isRange() && (c.End != nil || c.Step != 0) {
		return errors.New("--end and --step belong to a range: add --start or --since")
	}
	return nil
}

func (c *queryCommand) call(now time.Time) call {
	path, form := "query", url.Values{"query": {c.Expression}}
	if c.Explain {
		form.Set("stats", "all")
	}
	if c.Time != nil {
		form.Set("time", parameter(c.Time.Time))
	}
	if c.isRange() {
		end := cmp.Or(c.End, &instant{now}).Time
		start := cmp.Or(c.Start, &instant{end.Add(-time.Duration(c.Since))}).Time
		step := cmp.Or(time.Duration(c.Step), max(time.Second, (end.Sub(start)/defaultSteps).Round(time.Second)))
		path = "query_range"
		form.Set("start", parameter(start))
		form.Set("end", parameter(end))
		form.Set("step", model.Duration(step).String())
	}
	return call{method: http.MethodPost, path: path, table: c.Table, form: form}
}

func (c *queryCommand) Run(ctx context.Context, console console) error {
	body, err := c.fetch(ctx, c.call(time.Now()))
	if err != nil {
		return err
	}
	answer, err := unwrap[queryData](body)
	if err != nil {
		return err
	}
	if c.Format == "json" {
		err = writeJSON(console.out, body)
	} else {
		err = c.writeResult(console, answer.Data)
	}
	if err != nil {
		return err
	}
	for _, note := range slices.Concat(answer.Warnings, answer.Infos) {
		fmt.Fprintln(console.err, printable(note))
	}
	if c.Explain {
		fmt.Fprintln(console.err)
		return writeTables(console.err, explain(answer.Data.Stats.Halite)...)
	}
	return nil
}

func (c *queryCommand) writeResult(console console, data queryData) error {
	result, err := data.series()
	switch {
	case err != nil:
		return err
	case c.Format == "csv":
		return writeCSV(console.out, csvOf(result))
	case len(result) == 0:
		fmt.Fprintln(console.err, "No series match.")
		return nil
	}
	return writeTables(console.out, tableOf(result))
}
