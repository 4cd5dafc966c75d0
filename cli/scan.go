package cli

import (
	"context"
	"fmt"

	"github.com/halitedb/halite/client"
)

type scanCommand struct {
	filterFlags
	OldestFirst bool   `help:"Go from the earliest day and cell, not the latest."`
	KeysOnly    bool   `help:"Show a line for each row, with its key and its number of cells."`
	Limit       count  `placeholder:"N" help:"Stop after this many rows, and show the key of the next page."`
	PageKey     string `placeholder:"KEY" help:"Go on where a scan with --limit stopped."`
	rowFormatFlags
}

func (*scanCommand) Help() string {
	return `A row is one series' cells in one UTC day. Rows come metric by metric, and day by day.

` + timeHelp + `

Examples:

    halite scan 'up{job="api"}' --since 10m
    halite scan --keys-only --limit 20
    halite scan node_load1 --value '>4' --oldest-first -o csv`
}

func (c *scanCommand) Run(ctx context.Context, console console) error {
	return c.withRows(func(server *client.Client) error {
		filter, err := c.filter(ctx, server)
		if err != nil {
			return err
		}
		printer := &rowPrinter{rowFormatFlags: c.rowFormatFlags, keysOnly: c.KeysOnly, oldestFirst: c.OldestFirst, showFamily: len(c.Family) > 1}
		scan := client.Scan{Filter: filter, OldestFirst: c.OldestFirst, Versions: int(c.Versions), KeysOnly: c.KeysOnly, Limit: int(c.Limit), PageKey: c.PageKey}
		rows, next := 0, ""
		for page, err := range server.Pages(ctx, scan) {
			if err == nil {
				err = printer.print(console.out, page.Rows)
			}
			if err != nil {
				return err
			}
			rows, next = rows+len(page.Rows), page.Next
		}
		if rows == 0 {
			fmt.Fprintln(console.err, "No rows match.")
		} else if next != "" {
			fmt.Fprintln(console.err, "For the next rows, add --page-key", printable(next))
		}
		return nil
	})
}
