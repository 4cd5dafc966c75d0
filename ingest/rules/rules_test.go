package rules

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/ingest/ingesttest"
	"github.com/halitedb/halite/ingest/replica"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const usualRules = `- action: drop
  source_labels: [__name__]
  regex: junk
- source_labels: [instance]
  regex: (.*):\d+
  target_label: host
- action: labeldrop
  regex: instance
`

type rig struct {
	*Rules
	t     testing.TB
	table *regions.Table
}

func newRig(t testing.TB, text string, opts Options) rig {
	opts.RelabelFile, opts.CacheBytes = filepath.Join(t.TempDir(), "rules.yaml"), 64<<20
	require.NoError(t, os.WriteFile(opts.RelabelFile, []byte(text), 0o600))
	r, err := New(opts)
	require.NoError(t, err)
	return rig{r, t, ingesttest.Start(t, regions.Options{}).Table}
}

func (r rig) reload(text string) error {
	require.NoError(r.t, os.WriteFile(r.opts.RelabelFile, []byte(text), 0o600))
	return r.Reload()
}

func (r rig) batch(time int64, series ...string) *regions.Batch {
	b := new(regions.Batch)
	for _, s := range series {
		b.Add(sample.Samples, ingesttest.Set(r.t, s), sample.Sample{Time: time, Value: 1})
	}
	return b
}

func (r rig) write(b *regions.Batch) regions.Written {
	written, err := r.Write(r.t.Context(), r.table, b, func(ctx context.Context, table *regions.Table, b *regions.Batch) (regions.Written, error) {
		return table.Write(ctx, b)
	})
	require.NoError(r.t, err)
	return written
}

// has requires the series that have a sample at a time.
func (r rig) has(time int64, series ...string) {
	r.t.Helper()
	var want []string
	for _, s := range series {
		want = append(want, ingesttest.Set(r.t, s).String())
	}
	all := ingesttest.Read(r.t, r.table, sample.Samples)
	maps.DeleteFunc(all, func(_ string, samples []sample.Sample) bool {
		return !slices.ContainsFunc(samples, func(s sample.Sample) bool { return s.Time == time })
	})
	require.ElementsMatch(r.t, want, slices.Collect(maps.Keys(all)))
}

func TestRelabelAndReload(t *testing.T) {
	r := newRig(t, "", Options{})
	sent := []string{`junk`, `m{instance="a:80"}`, `plain`}
	check := func(time int64, want ...string) {
		t.Helper()
		require.Equal(t, regions.Written{Samples: 3}, r.write(r.batch(time, sent...)))
		r.has(time, want...)
	}
	check(1, sent...)
	require.NoError(t, r.reload(usualRules))
	check(2, `m{host="a"}`, `plain`)
	require.Equal(t, 1.0, testutil.ToFloat64(r.byRelabel))

	require.ErrorContains(t, r.reload("- action: dorp"), `rules.yaml: line 1: unknown relabel action "dorp"`)
	require.ErrorContains(t, r.reload(""), "the file is empty")
	require.Zero(t, testutil.ToFloat64(r.loaded))
	check(3, `m{host="a"}`, `plain`)

	require.NoError(t, r.reload(strings.ReplaceAll(usualRules, "host", "node")))
	require.Equal(t, 1.0, testutil.ToFloat64(r.loaded))
	check(4, `m{node="a"}`, `plain`)
	require.NoError(t, r.reload("[]"))
	check(5, sent...)
}

type noLabels struct{ t testing.TB }

func (n noLabels) AppendSet([]byte, int) (labelset.Set, error) {
	n.t.Fatal("the labels of a known series were read")
	return nil, nil
}

func TestKnownSeriesAreNotParsed(t *testing.T) {
	r := newRig(t, usualRules, Options{ReplicaLabel: "replica"})
	sent := []string{`junk`, `m{instance="a:80"}`, `plain`, `m{replica="a"}`, `m{replica="b"}`}
	r.write(r.batch(1, sent...))
	require.NoError(t, r.reload(usualRules))
	b := r.batch(2, sent...)
	b.Labels = noLabels{t}
	r.write(b)
	r.has(2, `m{host="a"}`, `plain`, `m`)
}

func TestRulesThatBreakASeries(t *testing.T) {
	r := newRig(t, `[{action: drop, source_labels: [x], regex: "1"}, {source_labels: [x], regex: "2", target_label: __name__, replacement: ""}]`, Options{})
	b := r.batch(1, `m{x="1"}`, `m{x="2"}`, `m{x="3"}`)
	b.Add(sample.Notes, ingesttest.Set(t, `m{x="1"}`), sample.Sample{Kind: sample.Bytes, Blob: []byte("text")})
	var refused []int
	b.OnRefused = func(series int) { refused = append(refused, series) }
	require.ErrorContains(t, r.write(b).Cause, `leave series {__name__="m", x="2"} without a metric name`)
	require.Equal(t, []int{1}, refused)
	r.has(1, `m{x="3"}`)
	require.Len(t, ingesttest.Read(t, r.table, sample.Notes), 1)
}

func TestReplicas(t *testing.T) {
	r := newRig(t, "", Options{ReplicaLabel: "replica", GroupLabels: []string{"cluster", "shard"}, ReplicaTimeout: time.Hour})
	r.write(r.batch(1000, `m{cluster="x",replica="a"}`, `m{cluster="y",replica="b"}`))
	b := r.batch(1075, `m{cluster="x",replica="b"}`, `m{cluster="y",replica="b"}`, `m{cluster="x",shard="2",replica="b"}`, `m{replica="b"}`, `n{cluster="x"}`)
	b.Add(sample.Exemplars, ingesttest.Set(t, `m{cluster="x",replica="b"}`), sample.Sample{Time: 1075, Kind: sample.Bytes})
	require.Equal(t, regions.Written{Samples: 5, Exemplars: 1}, r.write(b))
	r.has(1075, `m{cluster="y"}`, `m{cluster="x",shard="2"}`, `m{replica="b"}`, `n{cluster="x"}`)
	require.Empty(t, ingesttest.Read(t, r.table, sample.Exemplars))
	require.Equal(t, 2.0, testutil.ToFloat64(r.byReplica))

	long := fmt.Sprintf(`m{cluster="x",replica=%q}`, strings.Repeat("r", replica.MaxNameBytes))
	require.ErrorContains(t, r.write(r.batch(1, long)).Cause, "limit of 1024 bytes")
}

func TestALeaderIsHeldOnlyAtAHole(t *testing.T) {
	r := newRig(t, "", Options{ReplicaLabel: "replica", ReplicaTimeout: time.Hour})
	const day = 24 * 60 * 60 * 1000
	r.write(r.batch(1000, `m{replica="a"}`, `m{replica="b"}`))
	b := r.batch(day, `m{replica="a"}`)
	_, err := r.Write(t.Context(), r.table, b, nil)
	require.ErrorContains(t, err, "have a hole")
	b.Add(sample.Samples, ingesttest.Set(t, `n{replica="a"}`), sample.Sample{Time: 2000})
	r.write(b)
	r.has(day, "m")
}

func TestASwitchCutsThroughASeries(t *testing.T) {
	r := newRig(t, "", Options{ReplicaLabel: "replica", ReplicaTimeout: 30 * time.Millisecond})
	send := func(name string, times ...int64) error {
		var b regions.Batch
		var samples []sample.Sample
		for _, t := range times {
			samples = append(samples, sample.Sample{Time: t, Value: float64(name[0])})
		}
		b.Add(sample.Samples, ingesttest.Set(t, `m{replica="`+name+`"}`), samples...)
		_, err := r.Write(t.Context(), r.table, &b, func(ctx context.Context, table *regions.Table, b *regions.Batch) (regions.Written, error) {
			return table.Write(ctx, b)
		})
		return err
	}
	require.NoError(t, send("a", 100))
	require.Eventually(t, func() bool { return send("b", 130, 101, 121, 120, 140) == nil }, time.Minute, time.Millisecond)
	require.NoError(t, send("a", 110, 111, 125))
	require.Equal(t, []sample.Sample{{Time: 100, Value: 'a'}, {Time: 110, Value: 'a'}, {Time: 121, Value: 'b'}, {Time: 130, Value: 'b'}, {Time: 140, Value: 'b'}},
		ingesttest.Read(t, r.table, sample.Samples)[`{__name__="m"}`])
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, err := parse([]byte(usualRules))
	require.NoError(t, err)
	require.Len(t, want, 3)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(usualRules, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(usualRules, ""), "\x00") + "\x00",
		"---\n# ours\n\n" + strings.ReplaceAll(usualRules, "drop", "Drop") + "\n---\n",
		strings.Replace(usualRules, "- source", "---\n- source", 1),
		"write_relabel_configs:\n" + usualRules,
		"    metric_relabel_configs:\n      " + strings.ReplaceAll(usualRules, "\n", "\n      "),
	} {
		got, err := parse([]byte(text))
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
}

func TestBadFiles(t *testing.T) {
	check := func(text, mention string) {
		t.Helper()
		_, err := parse([]byte(text))
		require.ErrorContains(t, err, mention)
	}
	check(usualRules+"- regex: (", "line 9: error parsing regexp")
	check(usualRules+"- action: drop\n  source_label: [a]", "line 10: field source_label not found")
	check(usualRules+"- action: hashmod", "line 9: relabel configuration for hashmod")
	check(usualRules+"-", "line 9: the rule is empty")
	check("action: drop", "line 1: expected a list")
	check("relabel_configs: drop", "line 1")
	check("relabel_configs:\n  action: drop", "line 2")
	check("- action: [", "line 1")
}

func FuzzParse(f *testing.F) {
	f.Add(usualRules)
	f.Add("relabel_configs: [&a {target_label: x}, *a, ~]")
	f.Fuzz(func(t *testing.T, text string) {
		if configs, err := parse([]byte(text)); err == nil {
			require.NotContains(t, configs, nil)
		}
	})
}

func TestAFullCacheForgetsButNeverErrs(t *testing.T) {
	c := newCache(64 << 10)
	series := make([]regions.Series, 20_000)
	verdictOf := func(i int) verdict { return unchanged + verdict(i%3) }
	for i := range series {
		series[i].Key = xxh3.HashString128(fmt.Sprint(i))
		c.learn(series[i].Key, verdictOf(i), replica.Source{})
	}
	verdicts, known := make([]verdict, len(series)), 0
	c.lookup(series, verdicts)
	for i, v := range verdicts {
		if v != unknown {
			require.Equal(t, verdictOf(i), v)
			known++
		}
	}
	require.Equal(t, 4096, known)
}

func BenchmarkKnownSeries(b *testing.B) {
	r := newRig(b, usualRules, Options{ReplicaLabel: "replica"})
	discard := func(context.Context, *regions.Table, *regions.Batch) (regions.Written, error) {
		return regions.Written{}, nil
	}
	const perBatch = 2000
	batches := make([]regions.Batch, 100)
	for i := range perBatch * len(batches) {
		set := labelset.AppendLabel(labelset.AppendLabel(nil, "__name__", "m"), "instance", fmt.Sprint(i, ":80"))
		batches[i/perBatch].Add(sample.Samples, labelset.AppendLabel(set, "replica", "a"), sample.Sample{})
	}
	write := func(i int) {
		_, err := r.Write(b.Context(), r.table, &batches[i%len(batches)], discard)
		require.NoError(b, err)
	}
	for i := range batches {
		write(i)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		write(i)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*perBatch), "ns/series")
}
