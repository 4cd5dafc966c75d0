package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/client"
)

type getCommand struct {
	Series string `arg:"" help:"A series with all of its labels, such as 'up{job=\"api\", instance=\"a:80\"}'."`
	tableFlags
	At *instant `xor:"start" placeholder:"TIME" help:"Show the last cell at or before this time."`
	rangeFlags
	Family familyName `placeholder:"NAME" help:"One of samples, exemplars and notes (default: samples)."`
	rowFormatFlags
}

func (*getCommand) Help() string {
	return timeHelp + `

Examples:

    halite get 'up{job="api", instance="a:80"}' --keys
    halite get '{"sys.cpu.user", host="web01"}' --since 10m --versions 3`
}

func (c *getCommand) Validate() error {
	if c.At != nil && c.End != nil {
		return errors.New("--at and --end can't be used together")
	}
	return nil
}

func (c *getCommand) Run(ctx context.Context, console console) error {
	labels, err := parser.NewParser(parser.Options{}).ParseMetric(c.Series)
	if err != nil {
		return fmt.Errorf(`get takes one series, as in up{job="api"} or {"sys.cpu", host="a"}; "halite scan" takes a selector: %w`, err)
	}
	if name, isRepeated := labels.HasDuplicateLabelNames(); isRepeated {
		return fmt.Errorf("the label %s is given twice", name)
	}
	get := client.Get{Labels: labels.Map(), Family: client.Family(c.Family), Versions: int(c.Versions), All: c.rangeFlags != rangeFlags{}}
	if get.From, get.To, err = c.bounds(); err != nil {
		return err
	}
	if c.At != nil {
		get.To = c.At.Time
	}
	return c.withRows(func(server *client.Client) error {
		rows, err := server.Get(ctx, get)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			return fmt.Errorf(`no such cell of %s; get needs all labels of the series, which "halite scan" shows`, get.Labels)
		}
		return (&rowPrinter{rowFormatFlags: c.rowFormatFlags, oldestFirst: true}).print(console.out, rows)
	})
}
