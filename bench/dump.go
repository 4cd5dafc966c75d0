package main

import (
	"bufio"
	"fmt"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A dump is a fleet's history, to be written as files.
type dump struct {
	series     []dumpedSeries // target by target
	targets    int
	start, end int64
}

type dumpedSeries struct {
	labels map[string]string
	text   string // as in a scrape
	times  []int64
	values []float64
}

// A dumpFile is a dump in one format.
type dumpFile struct {
	format
	path, victoriaPath string
	samples, targets   int
	fill               func(*bufio.Writer)
}

func newDump(o options) *dump {
	fleet, _ := newFleet(o, historyInterval)
	// Prometheus reads a file once for each two hours that it touches, so the history starts with such a block.
	const block = 2 * 3_600_000
	start := (time.Now().UnixMilli()-int64(o.scrapes)*historyInterval-3*block)/block*block + historyInterval
	d := &dump{targets: len(fleet), start: start, end: start + int64(o.scrapes+1)*historyInterval}
	for _, t := range fleet {
		series, scraped, times := make([]dumpedSeries, len(t.shapes)), make([]float64, len(t.shapes)), []int64(nil)
		for k := range o.scrapes {
			times = append(times, t.scrape(start+int64(k)*historyInterval, scraped))
			for i, v := range scraped {
				series[i].values = append(series[i].values, v)
			}
		}
		for i := range series {
			labels := t.seriesLabels(i)
			series[i] = dumpedSeries{labels, exposed(labels), times, series[i].values}
		}
		d.series = append(d.series, series...)
	}
	return d
}

func exposed(labels map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if name != "__name__" {
			pairs = append(pairs, name+"="+strconv.Quote(labels[name]))
		}
	}
	return labels["__name__"] + "{" + strings.Join(pairs, ",") + "}"
}

func (d *dump) scrapes() int { return len(d.series[0].times) }

func (d *dump) samples() int { return len(d.series) * d.scrapes() }

func (d *dump) files(dir string) []dumpFile {
	return []dumpFile{
		d.table(filepath.Join(dir, "dump.csv")),
		{jsonLines, filepath.Join(dir, "dump.jsonl"), "/api/v1/import", d.samples(), d.targets, d.jsonLines},
		{prometheusText, filepath.Join(dir, "dump.prom"), "/api/v1/import/prometheus", d.samples(), d.targets, d.savedScrapes},
		{openMetrics, filepath.Join(dir, "dump.om"), "/api/v1/import/prometheus", d.samples(), d.targets, d.openMetrics},
	}
}

func (f dumpFile) write() {
	file, err := os.Create(f.path)
	must(err)
	w := bufio.NewWriterSize(file, 1<<20)
	f.fill(w)
	must(w.Flush())
	must(file.Close())
}

func shortest(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

// savedScrapes goes through all series again and again, as saved scrapes do.
func (d *dump) savedScrapes(w *bufio.Writer) {
	for k := range d.series[0].times {
		for _, s := range d.series {
			fmt.Fprintln(w, s.text, shortest(s.values[k]), s.times[k])
		}
	}
}

// openMetrics goes series by series, as an export does.
func (d *dump) openMetrics(w *bufio.Writer) {
	for _, s := range d.series {
		for k, t := range s.times {
			fmt.Fprintf(w, "%s %s %d.%03d\n", s.text, shortest(s.values[k]), t/1000, t%1000)
		}
	}
	fmt.Fprintln(w, "# EOF")
}

func (d *dump) jsonLines(w *bufio.Writer) {
	for _, s := range d.series {
		values := make([]string, len(s.values))
		for k, v := range s.values {
			if values[k] = strconv.FormatFloat(v, 'f', -1, 64); math.IsNaN(v) || math.IsInf(v, 0) {
				values[k] = strconv.Quote(strings.TrimPrefix(values[k], "+"))
			}
		}
		fmt.Fprintf(w, `{"metric":%s,"values":[%s],"timestamps":%s}`+"\n", key(s.labels), strings.Join(values, ","), key(s.times))
	}
}

// table has a column for each metric, the one layout that VictoriaMetrics reads.
// So it holds the series of one job that have no labels but their target's.
func (d *dump) table(path string) dumpFile {
	byTarget := map[string][]dumpedSeries{}
	for _, s := range d.series {
		if s.labels["job"] == d.series[0].labels["job"] && len(s.labels) == len(hostLabels)+2 {
			byTarget[s.labels["instance"]] = append(byTarget[s.labels["instance"]], s)
		}
	}
	columns := byTarget[d.series[0].labels["instance"]]
	heading, mapping := []string{"time", "instance"}, []string{"1:time:unix_ms", "2:label:instance"}
	for _, s := range columns {
		heading = append(heading, s.labels["__name__"])
		mapping = append(mapping, fmt.Sprint(len(heading), ":metric:", s.labels["__name__"]))
	}
	// More hosts replay these, for about as many samples as the other files have.
	targets := len(d.series) / len(columns)
	instances := slices.Sorted(maps.Keys(byTarget))
	return dumpFile{
		csv, path, "/api/v1/import/csv?format=" + url.QueryEscape(strings.Join(mapping, ",")), targets * len(columns) * len(columns[0].times), targets,
		func(w *bufio.Writer) {
			fmt.Fprintln(w, strings.Join(heading, ","))
			for k := range columns[0].times {
				for i := range targets {
					row := byTarget[instances[i%len(instances)]]
					fmt.Fprint(w, row[0].times[k], ",", hostName(i))
					for _, s := range row {
						fmt.Fprint(w, ",", shortest(s.values[k]))
					}
					fmt.Fprintln(w)
				}
			}
		},
	}
}
