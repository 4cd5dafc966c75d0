package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A recording is every scrape of one real exporter.
type recording struct {
	job    string
	times  []int64
	series []recorded
	shapes []shape // of each series
}

type recorded struct {
	labels  map[string]string
	values  []float64 // one per scrape
	present []bool
}

// recordings are those loaded so far, by file.
var recordings = map[string]*recording{}

func loadCorpus(o options) []*recording {
	files, _ := filepath.Glob(filepath.Join(o.corpus, "*.tsv.gz"))
	var all []*recording
	for _, file := range files {
		job := strings.TrimSuffix(filepath.Base(file), ".tsv.gz")
		if o.jobs == "" || slices.Contains(strings.Split(o.jobs, ","), job) {
			if recordings[file] == nil {
				recordings[file] = loadRecording(file, job)
			}
			all = append(all, recordings[file])
		}
	}
	if len(all) == 0 {
		must(fmt.Errorf("no recordings in %s", o.corpus))
	}
	return all
}

func loadRecording(file, job string) *recording {
	packed, err := os.ReadFile(file)
	must(err)
	z, err := gzip.NewReader(bytes.NewReader(packed))
	must(err)
	lines := bufio.NewScanner(z)
	lines.Buffer(nil, 16<<20)

	rec := &recording{job: job}
	lines.Scan()
	for _, word := range strings.Fields(lines.Text()) {
		t, err := strconv.ParseInt(word, 10, 64)
		must(err)
		rec.times = append(rec.times, t)
	}
	for lines.Scan() {
		head, tail, _ := strings.Cut(lines.Text(), "\t")
		var s recorded
		must(json.Unmarshal([]byte(head), &s.labels))
		for _, word := range strings.Fields(tail) {
			v := 0.0
			if word != "_" {
				v, err = strconv.ParseFloat(word, 64)
				must(err)
			}
			s.values, s.present = append(s.values, v), append(s.present, word != "_")
		}
		rec.series, rec.shapes = append(rec.series, s), append(rec.shapes, newShape(s))
	}
	must(lines.Err())
	return rec
}
