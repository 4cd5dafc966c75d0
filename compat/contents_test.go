package compat

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// contents describes all that a store holds. The text names every field itself,
// so that it stays the same when the types that hold them change.
func contents(t *testing.T, s *regions.Store) (string, error) {
	var text strings.Builder
	for _, table := range s.Tables() {
		describeSchema(&text, table)
		for family := range sample.Family(sample.NumFamilies) {
			series, err := readSeries(t, table, tsdb.Request{Family: family, Range: sample.AllTime(), Versions: true})
			if err != nil {
				return "", err
			}
			for _, set := range slices.Sorted(maps.Keys(series)) {
				fmt.Fprintf(&text, "%s %04x %s%s\n", family, uint16(labelset.Set(set).Salt()), labelset.Set(set), series[set])
			}
		}
		if err := describeNotes(t, &text, table); err != nil {
			return "", err
		}
	}
	return text.String(), nil
}

func describeSchema(text *strings.Builder, table *regions.Table) {
	s := table.Schema()
	fmt.Fprintf(text, "table %s: pre-split %d, retention %s, downsampled after %s to %s, %d active series\n",
		table.Name(), s.PreSplit, s.Retention, s.Downsample.After, s.Downsample.Interval, s.Limits.ActiveSeries)
	for _, rule := range s.Rules {
		fmt.Fprintf(text, "rule %s %s\n", rule.Selector, rule.Retention)
	}
	for family := range sample.Family(sample.NumFamilies) {
		f := s.Family(family)
		fmt.Fprintf(text, "family %s: TTL %s, compression %s, bloom %t, in memory %t, %d versions\n", family, f.TTL, f.Compression, !f.NoBloom, f.InMemory, f.Versions)
	}
	for _, r := range table.Regions() {
		fmt.Fprintf(text, "region %s\n", r.Span)
	}
}

// readSeries returns the cells of each series as text, by its labelset.Set.
func readSeries(t *testing.T, table *regions.Table, req tsdb.Request) (map[string]string, error) {
	selections, err := table.Select(t.Context(), req)
	found := map[string]string{}
	for _, selection := range selections {
		for part := 0; part < selection.Parts() && err == nil; part++ {
			err = selection.Scan(t.Context(), part, func(series *tsdb.Series) error {
				set := string(labelset.FromLabels(selection.Index().Labels(series.ID)))
				require.NotContains(t, found, set)
				if found[set] = describeCells(req.Family, &series.Column); series.Overwritten.Len() > 0 {
					found[set] += "\n  overwritten:" + describeCells(req.Family, &series.Overwritten)
				}
				return nil
			})
		}
		selection.Close()
	}
	return found, err
}

// describeCells gives each cell as the milliseconds since the one before, or since
// frozenAt, and then its value. A cell that repeats has its count after a star.
func describeCells(family sample.Family, cells *sample.Column) string {
	words, before := make([]string, cells.Len()), frozenAt.UnixMilli()
	for i := range words {
		s := cells.At(i)
		words[i] = fmt.Sprintf(" %+d=%s", s.Time-before, describeValue(family, s))
		if before = s.Time; s.Start != 0 {
			words[i] += fmt.Sprintf("@%d", s.Start)
		}
	}
	const lineBytes = 160
	var text strings.Builder
	for i, lineStart := 0, 0; i < len(words); {
		word, first := words[i], i
		for i < len(words) && words[i] == word {
			i++
		}
		if i-first > 1 {
			word += fmt.Sprintf("*%d", i-first)
		}
		if first > 0 && text.Len()+len(word)-lineStart > lineBytes {
			lineStart = text.Len()
			text.WriteString("\n ")
		}
		text.WriteString(word)
	}
	return text.String()
}

func describeValue(family sample.Family, s sample.Sample) string {
	number := strconv.FormatFloat(s.Value, 'g', -1, 64)
	if math.IsNaN(s.Value) {
		number = fmt.Sprintf("NaN(%x)", math.Float64bits(s.Value))
	}
	switch {
	case s.Kind == sample.Int:
		return fmt.Sprintf("int(%d)", s.Int)
	case s.Kind.IsHistogram():
		var h histogram.FloatHistogram
		must(0, s.FloatHistogram(&h))
		return fmt.Sprintf("histogram(float %t, hint %d, schema %d, sum %s, count %v, zero %v within %v, + %v %v, - %v %v, bounds %v)",
			s.Kind == sample.FloatHistogram, h.CounterResetHint, h.Schema, number, h.Count, h.ZeroCount, h.ZeroThreshold,
			h.PositiveSpans, h.PositiveBuckets, h.NegativeSpans, h.NegativeBuckets, h.CustomValues)
	case family == sample.Exemplars:
		return number + labelset.Set(s.Blob).String()
	case s.Kind == sample.Bytes:
		return fmt.Sprintf("%s(%s)", number, s.Blob)
	}
	return number
}

// describeNotes reads notes as their owners do.
func describeNotes(t *testing.T, text *strings.Builder, table *regions.Table) error {
	entries, err := metadata.Read(t.Context(), table, "")
	if err != nil {
		return err
	}
	var lines []string
	for _, e := range entries {
		lines = append(lines, fmt.Sprintf("metadata %s: %s in %q, %q\n", e.Metric, e.Type, e.Unit, e.Help))
	}
	for kind := range notes.Kind(notes.NumKinds) {
		names, err := notes.Suggest(t.Context(), table, notes.Name{Kind: kind}, 100)
		if err != nil {
			return err
		}
		for _, name := range names {
			uids := must(notes.Find(t.Context(), table, []notes.Name{{Kind: kind, Text: name}}))
			lines = append(lines, fmt.Sprintf("uid %s %s: %s\n", kind, name, uids[0]))
		}
	}
	annotations, err := notes.MetricScope{Range: sample.AllTime(), Metrics: []string{annotatedMetric}, Global: true}.Annotations(t.Context(), table)
	for _, a := range annotations {
		lines = append(lines, fmt.Sprintf("annotation %q from %d to %d: %q %q %v\n", a.TSUID, a.StartTime, a.EndTime, a.Description, a.Notes, a.Custom))
	}
	slices.Sort(lines)
	text.WriteString(strings.Join(lines, ""))
	return err
}
