package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	Step  duration `placeholder:"DURATION" help:"The time between a range's points (default: a sixtieth of it, or a column of the chart)."`

	Format  string `short:"o" enum:"chart,table,json,csv," default:"" placeholder:"FORMAT" help:"One of chart, table, json and csv (default: a chart for a range on a terminal, or else a table)."`
	Explain bool   `help:"Also show the plan, what was read and the time of each stage, on standard error."`
}

func (*queryCommand) Help() string {
	return timeHelp + `

Examples:

    halite query 'up'
    halite query 'node_load1' --since 2h
    halite query 'sum by (job) (rate(http_requests_total[5m]))' --since 2h --step 5m -o csv
    halite query 'max_over_time(up[1d])' --explain`
}

func (c *queryCommand) isRange() bool { return c.Start != nil || c.Since != 0 }

func (c *queryCommand) Validate() error {
	if !c.isRange() && (c.End != nil || c.Step != 0) {
		return errors.New("--end and --step belong to a range: add --start or --since")
	}
	if !c.isRange() && c.Format == "chart" {
		return errors.New("a chart needs a range: add --start or --since")
	}
	return nil
}

// frame returns the range to evaluate over, in the room that w has for a chart.
func (c *queryCommand) frame(w io.Writer, now time.Time) chart {
	f, steps := newChart(w), defaultSteps
	if c.Format == "chart" {
		steps = f.columns
	}
	f.end = cmp.Or(c.End, &instant{now}).Time
	f.start = cmp.Or(c.Start, &instant{f.end.Add(-time.Duration(c.Since))}).Time
	f.step = cmp.Or(time.Duration(c.Step), max(time.Second, (f.end.Sub(f.start)/time.Duration(steps)).Round(time.Second)))
	return f
}

func (c *queryCommand) call(frame chart) call {
	path, form := "query", url.Values{"query": {c.Expression}}
	if c.Explain {
		form.Set("stats", "all")
	}
	if c.Time != nil {
		form.Set("time", parameter(c.Time.Time))
	}
	if c.isRange() {
		path = "query_range"
		form.Set("start", parameter(frame.start))
		form.Set("end", parameter(frame.end))
		form.Set("step", model.Duration(frame.step).String())
	}
	return call{method: http.MethodPost, path: path, table: c.Table, form: form}
}

func (c *queryCommand) Run(ctx context.Context, console console) error {
	if c.Format == "" && c.isRange() && isTerminal(console.out) {
		c.Format = "chart"
	}
	frame := c.frame(console.out, time.Now())
	body, err := c.fetch(ctx, c.call(frame))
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
		err = c.writeResult(console, answer.Data, frame)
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

func (c *queryCommand) writeResult(console console, data queryData, frame chart) error {
	result, err := data.series()
	switch {
	case err != nil:
		return err
	case c.Format == "csv":
		return writeCSV(console.out, csvOf(result))
	case len(result) == 0:
		fmt.Fprintln(console.err, "No series match.")
		return nil
	case c.Format == "chart":
		return frame.draw(console.out, result)
	}
	return writeTables(console.out, tableOf(result))
}
