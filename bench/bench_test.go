package main

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"time"
)

func TestLabelsPutTogetherEqualLabelsEncodedWhole(t *testing.T) {
	fleet, _ := newFleet(options{corpus: "corpus", hosts: 2}, 15_000)
	for _, target := range fleet {
		for i := range target.shapes {
			labels := target.seriesLabels(i)
			if got, want := target.appendLabels(nil, i), encodeLabels(labels); !bytes.Equal(got, want) {
				t.Fatalf("%v: got %q, want %q", labels, got, want)
			}
		}
	}
}

func TestAnswersThatDifferAreNoticed(t *testing.T) {
	want := answer{"a": {{1, 1}, {2, math.NaN()}}}
	check := func(got answer, differs bool, missing int) {
		t.Helper()
		if d, m := got.differs(want), got.missing(want); (d != "") != differs || m != missing {
			t.Errorf("%v: difference %q and %d missing, want %v and %d", got, d, m, differs, missing)
		}
	}
	check(want, false, 0)
	check(answer{"a": {{1, 1 + 1e-12}, {2, math.NaN()}}}, false, 1)
	check(answer{"a": {{1, 1.001}, {2, math.NaN()}}}, true, 1)
	check(answer{"a": {{1, 1}, {3, math.NaN()}}}, true, 1)
	check(answer{"a": {{1, 1}}}, true, 1)
	check(answer{"b": want["a"]}, true, 2)
}

func TestRequestsCountIfTheyOverlapAPeriod(t *testing.T) {
	between := func(a, b int64) period { return period{time.Unix(a, 0), time.Unix(b, 0)} }
	j := journal{requests: []period{between(0, 1), between(9, 11), between(12, 15), between(19, 23), between(5, 30), between(21, 27)}}
	want := []time.Duration{2 * time.Second, 3 * time.Second, 4 * time.Second, 25 * time.Second}
	if got := j.during(between(10, 20)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestQueryListsHaveDistinctNames(t *testing.T) {
	for _, file := range []string{"queries.tsv", "queries-prometheus.tsv", "dashboards.tsv"} {
		seen := map[string]bool{}
		for _, q := range loadQueries(file, "") {
			if seen[q.name] {
				t.Errorf("%s: %s is repeated", file, q.name)
			}
			seen[q.name] = true
		}
	}
}

func TestContentIsHeldAgainstTheFirstServers(t *testing.T) {
	first := content{1000, answer{"a": {{1, 1}}}}
	check := func(name string, got content, isRight bool) {
		t.Helper()
		if err := got.against(first, name); (err == nil) != isRight {
			t.Errorf("%s, %v: %v", name, got, err)
		}
	}
	check(prometheus, first, true)
	check(prometheus, content{999, first.answer}, false)
	check(prometheus, content{1000, answer{"a": {{1, 2}}}}, false)
	check(victoria, content{995, answer{"a": {{1, 2}}}}, true)
	check(victoria, content{900, first.answer}, false)
	if (content{}).against(content{}, halite) == nil {
		t.Error("an empty answer passes")
	}
}

func TestFiguresAreRoundedAsInTheDocs(t *testing.T) {
	for v, want := range map[float64]string{0: "", 0.844: "0.84", 15.46: "15.5", 293.4: "293", 1005: "1,005", 67_261_000: "67,261,000"} {
		if got := rounded(v); got != want {
			t.Errorf("%v: got %q, want %q", v, got, want)
		}
	}
}
