package source

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/data"

	"github.com/halitedb/halite/client"
	"github.com/halitedb/halite/rowkey"
)

const defaultCellLimit = 1000

var families = map[string]client.Family{"samples": client.Samples, "exemplars": client.Exemplars, "notes": client.Notes}

// A cell is one version of a value, with where it is stored.
type cell struct {
	client.Cell
	row *row
	age int64 // 0 for the current version, 1 for the one that it overwrote, and so on
}

type row struct {
	labels      client.Labels
	series, key string
	region      uint64
}

func (s *source) scan(ctx context.Context, q *query) (data.Frames, error) {
	scan, err := q.scan()
	if err != nil {
		return nil, err
	}
	cells, warnings, err := s.cells(ctx, q, scan)
	if err != nil {
		return nil, err
	}
	frame := table(
		column("Time", cells, func(c *cell) time.Time { return c.Time }),
		column("Series", cells, func(c *cell) string { return c.row.series }),
		column("Version", cells, func(c *cell) int64 { return -c.age }),
		column("Value", cells, (*cell).number),
		column("Kind", cells, func(c *cell) string { return strings.ToLower(c.Kind.String()) }),
		column("Detail", cells, (*cell).detail),
		column("Region", cells, func(c *cell) string { return strconv.FormatUint(c.row.region, 10) }),
		column("Row key", cells, func(c *cell) string { return c.row.key }),
	)
	notify(frame, data.NoticeSeverityWarning, warnings...)
	return data.Frames{frame}, nil
}

var comparison = regexp.MustCompile(`^\s*([<>]=?|[=!]=)\s*(\S+)\s*$`)

func (q *query) scan() (scan client.Scan, _ error) {
	family, err := choose("family", families, q.Family, "samples")
	if err != nil {
		return scan, err
	}
	scan.Families, scan.Versions, scan.OldestFirst = []client.Family{family}, q.Versions, q.OldestFirst
	if text := strings.TrimSpace(q.Salts); text != "" {
		salts, err := rowkey.ParseSpan(text)
		if err != nil {
			return scan, invalid("%v", err)
		}
		scan.Salts = &salts
	}
	for text := range strings.FieldsFuncSeq(strings.TrimSpace(q.ValueFilter), func(r rune) bool { return r == ',' }) {
		parts := comparison.FindStringSubmatch(text)
		if parts == nil {
			return scan, invalid("the value filter %q must be like >= 0.5, with one of < <= == != >= >", text)
		}
		value, err := strconv.ParseFloat(parts[2], 64)
		if err != nil {
			return scan, invalid("%q in the value filter is not a number", parts[2])
		}
		scan.Values = append(scan.Values, client.Comparison{Op: parts[1], Value: value})
	}
	return scan, nil
}

// cells runs a scan over the query's series and time range, up to its limit.
func (s *source) cells(ctx context.Context, q *query, scan client.Scan) (cells []cell, warnings []string, _ error) {
	limit, err := q.limitOr(defaultCellLimit)
	if err != nil {
		return nil, nil, err
	}
	scan.Selector, scan.From, scan.To = strings.TrimSpace(q.Selector), q.TimeRange.From, q.TimeRange.To
	scan.Limit = limit + 1 // every row has a cell
	for found, err := range s.rows.Scan(ctx, scan) {
		if err != nil {
			return nil, nil, err
		}
		if cells = appendCells(cells, &found, scan.OldestFirst); len(cells) > limit {
			return cells[:limit], []string{fmt.Sprintf("Only the first %d cells are shown. Narrow the query, or raise its limit.", limit)}, nil
		}
	}
	return cells, nil, nil
}

// appendCells puts each cell's earlier versions after it, the latest first.
func appendCells(cells []cell, found *client.Row, oldestFirst bool) []cell {
	r := &row{found.Labels, found.Labels.String(), found.Key.String(), found.Region}
	earlier, next := found.Overwritten, 0
	for i, t := range found.Cells.Times {
		cells = append(cells, cell{found.Cells.At(i), r, 0})
		first := next
		for next < earlier.Len() && earlier.Times[next] == t {
			next++
		}
		for n := range next - first {
			at := first + n
			if oldestFirst {
				at = next - 1 - n
			}
			cells = append(cells, cell{earlier.At(at), r, int64(n + 1)})
		}
	}
	return cells
}

func (c *cell) number() *float64 {
	if c.Kind == client.KindStale || c.Kind == client.KindNote {
		return nil
	}
	return &c.Value
}

// detail has what a rounded number in a browser cannot show.
func (c *cell) detail() string {
	switch h := c.Histogram; c.Kind {
	case client.KindFloat:
		return strconv.FormatFloat(c.Value, 'g', -1, 64)
	case client.KindInt:
		return strconv.FormatInt(c.Int, 10)
	case client.KindHistogram, client.KindFloatHistogram:
		return fmt.Sprintf("count %g, sum %g, schema %d", cmp.Or(float64(h.GetCount()), h.GetFloatCount()), c.Value, h.GetSchema())
	case client.KindExemplar:
		return c.Exemplar.String()
	}
	return c.Text
}
