package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The units of a row.
const (
	latency      = "ms"
	cpuPerSample = "CPU ns/sample"
)

// A row is one feature with one input.
type row struct {
	feature, input, unit string
	peers                []string // that have the feature
	nearest              string   // the name of an earlier row whose peers stand in, if none has it
}

func (r row) name() string { return r.feature + ": " + r.input }

// has reports whether the named deployment has the row's feature.
func (r row) has(name string) bool {
	return name == halite || name == threeHalites || slices.Contains(r.peers, name)
}

// costs are a row's figures by deployment.
type costs map[string]float64

// A table prints rows in Markdown as soon as they are measured.
type table struct {
	only   string
	rows   map[string]costs
	ratios []float64
	wrong  int
}

func newTable(only string) *table {
	fmt.Println("| Feature | Input | Unit | Halite | Three servers | VictoriaMetrics | Prometheus | Ratio |\n|---|---|---|--:|--:|--:|--:|--:|")
	return &table{only: only, rows: map[string]costs{}}
}

func (t *table) wants(r row) bool { return chosen(r.name(), t.only) }

// chosen reports whether a name contains one of the comma-separated words of -only.
func chosen(name, only string) bool {
	return slices.ContainsFunc(strings.Split(only, ","), func(word string) bool {
		return strings.Contains(strings.ToLower(name), strings.ToLower(word))
	})
}

// add prints a row. Its ratio is against the better peer, and bold where that wins.
func (t *table) add(r row, cost costs) {
	t.rows[r.name()] = cost
	cells := []string{r.feature, r.input, r.unit, rounded(cost[halite]), rounded(cost[threeHalites])}
	best := math.Inf(1)
	for _, peer := range []string{victoria, prometheus} {
		figure, cell := cost[peer], rounded(cost[peer])
		if standIn := t.rows[r.nearest][peer]; standIn > 0 {
			figure, cell = standIn, "("+rounded(standIn)+")"
		}
		if cells = append(cells, cell); figure > 0 {
			best = min(best, figure)
		}
	}
	cell := ""
	if ratio := best / cost[halite]; !math.IsInf(ratio, 1) { // both figures are there
		if t.ratios, cell = append(t.ratios, ratio), rounded(ratio); ratio < 1 {
			cell = "**" + cell + "**"
		}
	}
	fmt.Println("|", strings.Join(append(cells, cell), " | "), "|")
}

// accepts reports an error or a wrong answer in place of its figure, so that the other rows are still measured.
func (t *table) accepts(r row, d deployment, fault error) bool {
	if fault != nil {
		t.wrong++
		fmt.Printf("WRONG: %s, of %s: %v\n", r.name(), d.name, fault)
	}
	return fault == nil
}

func (t *table) summarise() {
	fmt.Println()
	if len(t.ratios) > 0 {
		behind, _ := slices.BinarySearch(slices.Sorted(slices.Values(t.ratios)), 1)
		result("interfaces_geomean", geomean(t.ratios))
		result("interfaces_worst", slices.Min(t.ratios))
		result("interfaces_rows_behind", float64(behind))
	}
	result("interfaces_wrong_answers", float64(t.wrong))
}

// rounded writes a figure as the docs do, and none as nothing.
func rounded(v float64) string {
	switch {
	case v == 0:
		return ""
	case v < 10:
		return strconv.FormatFloat(v, 'f', 2, 64)
	case v < 100:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return grouped(int(math.Round(v)))
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
