package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

func runQuery(o options) {
	queries := loadQueries(o.queries, o.only)
	compareQueries(o, loadHistory(o), queries)
}

// compareQueries asks each query of each server in turn, every time for another
// host and end, and holds the answers against Prometheus'.
func compareQueries(o options, h *history, queries []query) {
	const slowMs = 100
	rng := rand.New(rand.NewPCG(o.seed, 0))
	fmt.Printf("\n%-26s", "ms: median (first)")
	for _, s := range h.servers {
		fmt.Printf(" %20s", s.name)
	}
	fmt.Println()

	var ratios, slowRatios []float64
	wrong := map[string]int{}
	for _, q := range queries {
		took, answers, notes := repeatQuery(o, h, q, rng)
		fmt.Printf("%-26s", q.name)
		want, refereed := answers[prometheus]
		if refereed && len(want) == 0 {
			notes = append(notes, "the right answer is empty")
		}
		for _, s := range h.servers {
			fmt.Printf(" %10.2f (%7.1f)", median(took[s.name]), took[s.name][0])
			if d := answers[s.name].differs(want); refereed && d != "" {
				if wrong[s.name]++; s.name == halite {
					notes = append(notes, "WRONG: "+d)
				}
			}
		}
		if answers[halite] != nil && took[victoria] != nil {
			ratio := median(took[victoria]) / median(took[halite])
			ratios = append(ratios, ratio)
			if median(took[victoria]) > slowMs {
				slowRatios = append(slowRatios, ratio)
			}
			fmt.Printf("  %5.2fx", ratio)
		}
		fmt.Println("", strings.Join(notes, "; "))
	}

	fmt.Println()
	refereed := slices.Contains(o.servers, prometheus)
	for _, s := range h.servers {
		fmt.Printf("%-17s %d MiB RAM", s.name, s.peakMemory.Load()>>20)
		if refereed {
			fmt.Printf(", %d answers differ from Prometheus'", wrong[s.name])
		}
		fmt.Println()
	}
	if len(ratios) > 0 {
		result("query_geomean", geomean(ratios))
		result("query_worst", slices.Min(ratios))
	}
	if len(slowRatios) > 0 {
		result("query_slow_worst", slices.Min(slowRatios))
	}
	if refereed && slices.Contains(o.servers, halite) {
		result("wrong_answers", float64(wrong[halite]))
	}
}

// repeatQuery returns each server's times and its last answer, and the errors met instead of one.
func repeatQuery(o options, h *history, q query, rng *rand.Rand) (took map[string][]float64, answers map[string]answer, notes []string) {
	const repeats = 7
	took, answers = map[string][]float64{}, map[string]answer{}
	for i := range repeats {
		at, host := h.end-60_000-1000*rng.Int64N(600), rng.IntN(o.hosts)
		for _, s := range h.servers {
			body, ms, err := q.ask(s, at, host)
			if err != nil && s.name == halite {
				must(fmt.Errorf("%s: %w", q.name, err))
			}
			if took[s.name] = append(took[s.name], ms); i < repeats-1 {
				continue
			}
			if err == nil {
				answers[s.name], err = parseAnswer(body)
			}
			if err != nil {
				notes = append(notes, err.Error())
			}
		}
	}
	return took, answers, notes
}
