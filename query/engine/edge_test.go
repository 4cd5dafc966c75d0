package engine_test

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/query/querytest"
	"github.com/halitedb/halite/tsdb/sample"
)

// rareShapes are queries that the generator does not make, one a line.
const rareShapes = `sum by (job, job) (memory)
sum without (job, job, __name__) (rate(requests_total[5m]))
memory + on (instance, instance) group_left (job, job) queue
memory + on (instance) group_left fill (0) queue
count_values by (v, job) ("v", queue)
count_values without (instance) ("job", queue)
count_values ("__name__", queue)
count_values ("v", -queue * 0)
topk(2.9, memory{kind="used"})
topk(1e10, queue)
topk(NaN, queue)
topk(scalar(queue{instance="i2"}), memory{kind="used"} @ 1700006400)
quantile(scalar(queue{instance="i2"} @ 1700006400) / 4, memory)
limit_ratio(0.5, rate(requests_total[5m]))
sort_by_label(abs(queue), "instance")
timestamp(+queue)
timestamp((queue offset 1m))
timestamp(queue @ 1700006400)
timestamp(abs(queue @ 1700006400))
start_timestamp(started_total)
absent(+missing{job="a"})
absent(missing{job="a", job="b", code="1", code!="2", __type__="gauge"})
absent_over_time(missing{job="a"}[5m:1m])
hour(vector(time() * 1e9)) + minute() + days_in_month()
clamp(temperature, NaN, 5)
round(temperature, 0)
temperature atan2 on (instance) queue
rate(requests_total[100y])
rate(requests_total[200y] offset -100y)
count_over_time(queue[290y] offset 290y)
count_over_time(queue[1ms])
count_over_time(queue[130y] @ 4000000000)
count_over_time(queue[60y] @ -1 offset -55y)
count_over_time(queue[step() + 1m] offset -step())
queue @ 1e12
count_over_time(vector(time())[100y:7y] offset 30y)
sum_over_time(vector(time())[10ms:3ms] offset 60y)
count_over_time(queue[1m:1h])
max_over_time(sort(queue)[1m:1m])
max_over_time(max_over_time(queue[3m:47s] offset -1m)[7m:1m] @ end() offset 2m)
max_over_time(limit_ratio(0.5, queue)[7m:1m] @ start() offset -20m)
predict_linear(temperature[10m] @ 1700006400, 60)
quantile_over_time(time() % 2 / 2, temperature[5m:30s])
last_over_time(label_replace(rate(errors_total[5m]), "__name__", "new", "job", "api")[5m:1m])
last_over_time((rate(errors_total[5m]) or queue)[5m:1m])
last_over_time((sum by (__name__, job) (abs(errors_total) or on (code) queue))[5m:1m])
label_join(queue, "job", "-")
topk(scalar(label_join(vector(2), (("a")), "-")), memory{kind="used"})
avg(temperature / 0)
label_replace(abs(queue), "__unit__", "s", "", "") > 0
limit_ratio(1, label_replace(abs(queue), "__name__", "a", "job", "api") and queue)
histogram_quantile(0.5, latency or duration_bucket)
histogram_quantile(0.5, -duration_bucket) + histogram_quantile(0.9, -duration_bucket)
histogram_quantiles(rate(duration_bucket[5m]), "q", 0.5, 0.9)
histogram_stddev(rate(latency[5m])) / histogram_count(rate(latency[5m]))
sum(latency * -1)
rate({__name__=~"renamed_.*"}[1m])
topk(9, -{__name__=~"renamed_.*"})
sum(max_over_time(abs({__name__=~"renamed_.*"})[40m:1m]))
sum(increase({__name__=~"latency|requests_total"}[5m]))
sum by (job) (sizes or queue * 0)
rate((queue or temperature)[5m:1m])
avg(rate(latency[5m] @ 1700006400) * time())
sum(sizes unless on (instance) queue > 0)
rate(latency[10m:1m])
-sizes
avg(sgn(queue) * 1e308 or on (instance) vector(-Inf))
avg(vector(1e308) or count_values("a", vector(1)) * 1e308 or count_values("b", vector(1)) * -Inf)
scalar(rate(temperature{instance="i2"}[5m])) * queue
range() + step() + start() - end() + pi()`

func TestRareShapesAndTimes(t *testing.T) {
	batches := querytest.NewData(1)
	store, plain := loadStore(t, 1, batches), querytest.ReferenceStorage(t, batches...)
	const year = 365 * 24 * time.Hour
	middle := time.UnixMilli(querytest.Start + querytest.Span/2)
	for _, delayed := range []bool{false, true} {
		opts := engine.Options{Parser: querytest.ParserOptions(), DelayedNameRemoval: delayed, UseStartTimestamps: delayed}
		ours, reference := engine.New(opts), querytest.ReferenceEngine(opts)
		for text := range strings.Lines(rareShapes) {
			for _, q := range []querytest.Query{
				{End: middle},
				{End: time.UnixMilli(-1500)},
				{End: middle.Add(200 * year)},
				rangeOver("", 4*time.Minute),
				{Start: middle, End: middle.Add(time.Second), Step: time.Minute},
				{Start: middle, End: middle.Add(3 * time.Millisecond), Step: time.Millisecond},
				{Start: middle.Add(-80 * year), End: middle.Add(80 * year), Step: 40 * year},
			} {
				if q.Text = text; q.Step < year || !strings.Contains(text, ":") { // else over the limit for subqueries
					querytest.RequireSame(t, q, q.Run(t.Context(), reference, plain), q.Run(t.Context(), ours, store))
				}
			}
		}
	}
}

func TestRowsLongerThanAChunk(t *testing.T) {
	batches := querytest.NewData(2)
	store, plain := loadStore(t, 2, batches), querytest.ReferenceStorage(t, batches...)
	ours, reference := engine.New(engine.Options{}), querytest.ReferenceEngine(engine.Options{})
	for _, text := range []string{"build_info", "avg by (version) (build_info) * time()", "max_over_time(queue[2s:70ms])"} {
		q := rangeOver(text, 250*time.Millisecond)
		q.Start = q.End.Add(-25 * time.Minute)
		querytest.RequireSame(t, q, q.Run(t.Context(), reference, plain), q.Run(t.Context(), ours, store))
	}
}

// With this many series, scans fan out, and groups are merged from several workers.
func TestAgainstPrometheusOnManySeries(t *testing.T) {
	batches := querytest.NewData(4)
	for i, batch := range batches {
		for _, w := range batch {
			if w.Kind.IsHistogram() && w.Labels.Get("instance") > "i1" {
				continue
			}
			for replica := range 8 {
				w.Labels = labels.NewBuilder(w.Labels).Set("replica", strconv.Itoa(replica)).Labels()
				if w.Kind == sample.Float && !math.IsNaN(w.Value) {
					w.Value *= 1.25
				}
				batches[i] = append(batches[i], w)
			}
		}
	}
	store, plain := loadStore(t, 4, batches), querytest.ReferenceStorage(t, batches...)
	opts := engine.Options{Parser: querytest.ParserOptions()}
	ours, reference, queries := engine.New(opts), querytest.ReferenceEngine(opts), querytest.NewGenerator(4)
	for range 30 * *seeds {
		q := queries.Query()
		querytest.RequireSame(t, q, q.Run(t.Context(), reference, plain), q.Run(t.Context(), ours, store))
	}
}
