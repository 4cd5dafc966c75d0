package regions_test

import (
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// These benchmarks live through months and years on a simulated clock and a real
// disk. Run them once, with `make bench-lifecycle`; bench/README.md explains the results.

var (
	churnDays    = flag.Int("lifecycle.days", 90, "days of the churn benchmark, of which a third are kept")
	churnTargets = flag.Int("lifecycle.targets", 100, "targets of the churn benchmark")
	sparseYears  = flag.Float64("lifecycle.years", 10, "years of the sparse benchmark")
)

const (
	simulatedDay     = 24 * time.Hour
	metricsPerTarget = 20
)

// BenchmarkLifecycleChurn scrapes targets every minute and replaces a tenth of
// them each day. Once retention sets in, nothing may grow any more.
func BenchmarkLifecycleChurn(b *testing.B) {
	const maintenanceInterval = 5 * time.Minute
	days := *churnDays
	require.GreaterOrEqual(b, days, 6, "the reads look back over a day")
	sim := newSimulation(b, *churnTargets, time.Duration(days/3)*simulatedDay)
	sim.scrapeInterval, sim.targetLife = time.Minute, 10*simulatedDay

	fmt.Printf("\n%d series, %d days, %d kept\n%4s %9s %9s %9s %8s %6s %6s %13s %13s\n", *churnTargets*metricsPerTarget, days, days/3,
		"day", "disk MB", "heap MB", "index MB", "series", "files", "runs", "last hour µs", "a day ago µs")
	var disk, heap, files, runs, lastHour, dayAgo []float64
	for day := 1; day <= days; day++ {
		for range simulatedDay / maintenanceInterval {
			sim.advance(maintenanceInterval)
		}
		status := sim.store.Status()
		d, h, f := sim.usage()
		disk, heap, files, runs = append(disk, d), append(heap, h), append(files, f), append(runs, float64(status.Runs))
		if day == 2 || day%5 == 0 || day == days {
			lastHour, dayAgo = append(lastHour, sim.timeHourRead(0)), append(dayAgo, sim.timeHourRead(simulatedDay))
			fmt.Printf("%4d %9.2f %9.2f %9.2f %8d %6.0f %6d %13.0f %13.0f\n", day, d/1e6, h/1e6, float64(status.IndexBytes)/1e6,
				status.Series, f, status.Runs, lastHour[len(lastHour)-1], dayAgo[len(dayAgo)-1])
		}
	}

	// Usage is a sawtooth, so compare the peak of the last third with that of the third before.
	peakGrowth := func(daily []float64) float64 {
		return slices.Max(daily[days-days/3:]) / slices.Max(daily[:days-days/3])
	}
	growth := func(times []float64) float64 { return times[len(times)-1] / times[0] }
	status := sim.store.Status()
	printResult("lifecycle_disk_growth", peakGrowth(disk))
	printResult("lifecycle_heap_growth", peakGrowth(heap))
	printResult("lifecycle_files_growth", peakGrowth(files))
	printResult("lifecycle_runs_growth", peakGrowth(runs))
	printResult("lifecycle_read_growth", max(growth(lastHour), growth(dayAgo)))
	printResult("write_amplification", float64(status.FlushedBytes+status.CompactedBytes)/float64(status.FlushedBytes))
	require.NoError(b, sim.store.Close())
}

// BenchmarkLifecycleSparse keeps one sample a day of 1,000 series forever, and then restarts.
func BenchmarkLifecycleSparse(b *testing.B) {
	const series = 1000
	days := int(*sparseYears * 365)
	sim := newSimulation(b, series/metricsPerTarget, 0)
	sim.scrapeInterval, sim.targetLife = simulatedDay, 0

	fmt.Printf("\n%d series, %d days\n%5s %9s %6s %6s\n", series, days, "day", "disk MB", "files", "runs")
	mostRuns := 0
	for day := 1; day <= days; day++ {
		sim.advance(simulatedDay)
		runs := sim.store.Status().Runs
		mostRuns = max(mostRuns, runs)
		if day%365 == 0 || day == days {
			disk, _, files := sim.usage()
			fmt.Printf("%5d %9.2f %6.0f %6d\n", day, disk/1e6, files, runs)
		}
	}
	require.NoError(b, sim.store.Close())
	began := time.Now()
	sim.open()
	startup := time.Since(began)
	require.Equal(b, days*sim.targets, sim.countSamples(sample.AllTime()))
	printResult("sparse_runs", float64(mostRuns))
	printResult("sparse_start_seconds", startup.Seconds())
	require.NoError(b, sim.store.Close())
}

func printResult(name string, value float64) { fmt.Printf("RESULT %s %.4g\n", name, value) }

// A simulation is a store whose clock and maintenance the benchmark drives, and the targets that write to it.
type simulation struct {
	b     *testing.B
	opts  regions.Options
	store *regions.Store
	table *regions.Table
	nowMs atomic.Int64

	targets        int
	scrapeInterval time.Duration
	targetLife     time.Duration // zero: forever
	totals         []float64     // of each series
	rng            *rand.Rand
	batch          regions.Batch
}

func newSimulation(b *testing.B, targets int, retention time.Duration) *simulation {
	sim := &simulation{b: b, targets: targets, totals: make([]float64, targets*metricsPerTarget), rng: rand.New(rand.NewPCG(1, 0))}
	sim.nowMs.Store(time.Date(2020, time.January, 1, 12, 0, 0, 0, time.UTC).UnixMilli())
	sim.opts = regions.Options{
		Dir: b.TempDir(), Retention: retention, Manual: true, Logger: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return time.UnixMilli(sim.nowMs.Load()) },
	}
	sim.open()
	return sim
}

func (s *simulation) open() {
	var err error
	s.store, err = regions.Open(s.opts)
	require.NoError(s.b, err)
	s.table, err = s.store.Table(regions.DefaultTable)
	require.NoError(s.b, err)
}

// advance moves the clock on, writes the scrapes that fell due, and lets the store maintain itself.
func (s *simulation) advance(d time.Duration) {
	from := s.nowMs.Load()
	s.nowMs.Add(d.Milliseconds())
	s.batch.Reset()
	for target := range s.targets {
		s.scrape(target, from, s.nowMs.Load())
	}
	written, err := s.table.Write(s.b.Context(), &s.batch)
	require.NoError(s.b, err)
	require.NoError(s.b, written.Cause)
	require.NoError(s.b, s.store.Maintain(s.b.Context()))
}

// scrape adds a target's samples from one time up to another to the batch.
// Targets are spread evenly over the scrape interval, and their ends over their life.
func (s *simulation) scrape(target int, from, to int64) {
	share := func(d time.Duration) int64 { return d.Milliseconds() * int64(target) / int64(s.targets) }
	instance := "pod-" + strconv.Itoa(target)
	if s.targetLife > 0 {
		instance += "-" + strconv.FormatInt((from+share(s.targetLife))/s.targetLife.Milliseconds(), 10)
	}
	var samples []sample.Sample
	for metric := range metricsPerTarget {
		samples = samples[:0]
		for t := from + share(s.scrapeInterval); t < to; t += s.scrapeInterval.Milliseconds() {
			samples = append(samples, sample.Sample{Time: t, Value: s.nextValue(target, metric)})
		}
		set := labelset.FromLabels(labels.FromStrings("__name__", "metric_"+strconv.Itoa(metric), "instance", instance, "job", "app"))
		s.batch.Add(sample.Samples, set, samples...)
	}
}

// nextValue makes a quarter of the metrics counters, a quarter gauges, and the rest constants.
func (s *simulation) nextValue(target, metric int) float64 {
	total := &s.totals[target*metricsPerTarget+metric]
	switch metric % 4 {
	case 0:
		*total += float64(s.rng.IntN(100))
		return *total
	case 1:
		return float64(s.rng.IntN(1000)) / 10
	}
	return float64(metric)
}

// usage returns the bytes on disk, the live bytes of the heap and the open files.
func (s *simulation) usage() (disk, heap, files float64) {
	require.NoError(s.b, filepath.WalkDir(s.opts.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		// Pebble deletes files in the background, so one may be gone by now.
		if info, gone := entry.Info(); gone == nil {
			disk += float64(info.Size())
		}
		return nil
	}))
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, err := os.ReadDir("/dev/fd")
	require.NoError(s.b, err)
	return disk, float64(memory.HeapAlloc), float64(len(open))
}

// timeHourRead returns the median microseconds that reading an hour of one metric takes.
func (s *simulation) timeHourRead(ago time.Duration) float64 {
	end := s.nowMs.Load() - ago.Milliseconds()
	hour := sample.Range{Min: end - time.Hour.Milliseconds(), Max: end - 1}
	took := make([]time.Duration, 301)
	for i := range took {
		began := time.Now()
		samples := s.countSamples(hour)
		took[i] = time.Since(began)
		require.Equal(s.b, s.targets*int(time.Hour/s.scrapeInterval), samples)
	}
	slices.Sort(took)
	return took[len(took)/2].Seconds() * 1e6
}

// countSamples scans one counter of every target.
func (s *simulation) countSamples(r sample.Range) (samples int) {
	metric := labels.MustNewMatcher(labels.MatchEqual, "__name__", "metric_0")
	selections, err := s.table.Select(s.b.Context(), tsdb.Request{Matchers: []*labels.Matcher{metric}, Range: r})
	require.NoError(s.b, err)
	for _, selection := range selections {
		for part := range selection.Parts() {
			require.NoError(s.b, selection.Scan(s.b.Context(), part, func(series *tsdb.Series) error {
				samples += series.Len()
				return nil
			}))
		}
		selection.Close()
	}
	return samples
}
