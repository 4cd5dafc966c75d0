package cli

import (
	"context"
	"fmt"

	"github.com/halitedb/halite/client"
)

type countCommand struct {
	filterFlags
	reportFlags
}

func (*countCommand) Help() string {
	return timeHelp + `

Examples:

    halite count
    halite count 'up{job="api"}' --since 1d --value 0`
}

func (c *countCommand) Run(ctx context.Context, console console) error {
	return c.withRows(func(server *client.Client) error {
		filter, err := c.filter(ctx, server)
		if err != nil {
			return err
		}
		n, err := server.Count(ctx, filter)
		if err != nil {
			return err
		}
		if c.Format == "json" {
			return writeJSON(console.out, fmt.Appendf(nil, `{"series":%d,"rows":%d,"cells":%d}`, n.Series, n.Rows, n.Cells))
		}
		g := grid{{"SERIES", "ROWS", "CELLS"}}
		g.add(n.Series, n.Rows, n.Cells)
		return writeTables(console.out, g)
	})
}
