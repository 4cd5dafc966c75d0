package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/guptarohit/asciigraph"
	"github.com/prometheus/common/model"
)

const (
	chartHeight = 16
	axisWidth   = 24 // for the values on the left, and half of the last time on the right
)

// A chart draws as many series as it has colours. Without colour, it tells them apart by marks.
var (
	chartColours = []asciigraph.AnsiColor{
		asciigraph.DodgerBlue, asciigraph.DarkOrange, asciigraph.LimeGreen, asciigraph.Red,
		asciigraph.Orchid, asciigraph.DarkCyan, asciigraph.Goldenrod, asciigraph.Gray,
	}
	chartMarks = []string{"─", "*", "+", "o", "x", "#", "~", "="}
)

// A chart is the frame in which a range query is drawn.
type chart struct {
	start, end time.Time
	step       time.Duration
	columns    int
	coloured   bool
}

func newChart(w io.Writer) chart {
	return chart{columns: max(terminalWidth(w)-axisWidth, 20), coloured: isTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

// A line is a series' value in each column, which is NaN where there is none.
type line struct {
	name   string
	values []float64
}

func (c chart) draw(w io.Writer, result []series) error {
	var lines []line
	low, high := math.Inf(1), math.Inf(-1)
	for _, s := range result {
		if l := (line{s.metric.String(), c.spread(s.points)}); len(lines) < len(chartColours) && slices.ContainsFunc(l.values, isFinite) {
			lines = append(lines, l)
			for _, v := range slices.DeleteFunc(slices.Clone(l.values), math.IsNaN) {
				low, high = min(low, v), max(high, v)
			}
		}
	}
	if len(lines) == 0 {
		return errors.New("the result has no finite number to draw: see it with -o table, or draw a histogram's histogram_quantile")
	}
	// The library gets shares of the height, as it would overflow on values that are huge or close together.
	half := high/2 - low/2
	var shares [][]float64
	var marks []asciigraph.CharSet
	var legend strings.Builder
	for i, l := range lines {
		for x, v := range l.values {
			l.values[x] = (v/2 - low/2) / max(half, math.SmallestNonzeroFloat64)
		}
		shares = append(shares, l.values)
		key := chartMarks[i]
		if c.coloured {
			key = chartColours[i].String() + "■" + asciigraph.Default.String()
		} else if marks = append(marks, asciigraph.DefaultCharSet); i > 0 {
			marks[i] = asciigraph.CreateCharSet(key)
		}
		fmt.Fprintf(&legend, "%s %s\n", key, escape(l.name, isUnprintable, goEscape))
	}
	if rest := len(result) - len(lines); rest > 0 {
		fmt.Fprintf(&legend, "Not drawn: %d more series. Aggregate them, or see all with -o table.\n", rest)
	}
	options := []asciigraph.Option{
		asciigraph.Height(chartHeight), asciigraph.SeriesChars(marks...),
		asciigraph.YAxisValueFormatter(func(share float64) string {
			return fmt.Sprintf("%4s", axisValue(low*(1-share)+high*share, half))
		}),
		asciigraph.XAxisRange(float64(c.start.UnixMilli()), float64(c.end.UnixMilli())),
		asciigraph.XAxisTickCount(2 + c.columns/20), asciigraph.XAxisValueFormatter(c.axisTime),
	}
	if c.coloured {
		options = append(options, asciigraph.SeriesColors(chartColours...))
	}
	_, err := fmt.Fprintf(w, "%s\n\n%s to %s UTC, every %s\n%s", asciigraph.PlotMany(shares, options...),
		c.start.UTC().Format(time.DateTime), c.end.UTC().Format(time.DateTime), model.Duration(c.step), &legend)
	return err
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// spread gives each point the columns around its time. Where several points share
// a column, the one furthest from the column before stays, so that a spike shows.
func (c chart) spread(points []point) []float64 {
	values := slices.Repeat([]float64{math.NaN()}, c.columns)
	column := func(t time.Time) int {
		share := t.Sub(c.start).Seconds() / max(c.end.Sub(c.start), 1).Seconds()
		return int(math.Round(min(max(share, 0), 1) * float64(c.columns-1)))
	}
	for _, p := range points {
		v, err := strconv.ParseFloat(p.value, 64)
		if err != nil || !isFinite(v) {
			continue
		}
		first := column(p.time.Add(-c.step / 2))
		for x, last := first, column(p.time.Add(c.step/2)); x <= last; x++ {
			if before := values[max(x-1, 0)]; math.IsNaN(values[x]) || math.Abs(v-before) > math.Abs(values[x]-before) {
				values[x] = v
			}
		}
	}
	return values
}

// axisValue shows enough digits to tell the rows apart, given half of the chart's span.
func axisValue(v, half float64) string {
	digits := 4
	if half > 0 && v != 0 {
		digits = min(max(int(math.Log10(math.Abs(v)/half))+3, 3), 15)
	}
	if size := math.Abs(v); size >= 1e4 && size < 1e21 {
		scaled, prefix := humanize.ComputeSI(v)
		return strconv.FormatFloat(scaled, 'g', digits, 64) + prefix
	} else if size >= 1e3 {
		digits = max(digits, 4)
	}
	return strconv.FormatFloat(v, 'g', digits, 64)
}

func (c chart) axisTime(milliseconds float64) string {
	layout := time.TimeOnly
	switch span := c.end.Sub(c.start); {
	case span > 30*24*time.Hour:
		layout = time.DateOnly
	case span >= 24*time.Hour:
		layout = "Jan 2 15:04"
	case span >= 30*time.Minute:
		layout = "15:04"
	}
	return time.UnixMilli(int64(milliseconds)).UTC().Format(layout)
}
