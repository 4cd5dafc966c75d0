package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	rows "github.com/halitedb/halite/client"
)

func init() {
	register("rows", runRows, options{servers: []string{halite, victoria}, hosts: 30, scrapes: 2880, jobs: "node,etcd"})
}

// runRows measures the rows API on the history of the query scenario.
func runRows(o options) {
	h := loadHistory(o)
	stored := seriesOf(h.fleet) * o.scrapes
	fmt.Printf("%d samples stored\n", stored)
	cost := map[string]float64{}
	for _, s := range h.servers {
		switch s.name {
		case victoria:
			cost[victoria] = timeScan(s, "export", stored, func() int { return countExported(s) })
		case halite:
			c := s.grpc().rows
			s.figure("rows_get_p99_ms", timeGets(o, c, h, "in memory"))
			cost[halite] = timeScan(s, "scan", stored, func() int { return countScanned(c, "") })
			timeScan(s, "scan as JSON", stored, func() int { return countScannedJSON(s) })
			timeScan(s, "count", stored, func() int {
				n, err := c.Count(context.Background(), rows.Filter{})
				must(err)
				return int(n.Cells)
			})
			s.figure("rows_page_growth", timePages(o, c))
			s.compact()
			s.figure("rows_stored_get_p99_ms", timeGets(o, c, h, "in runs"))
		}
	}
	advantage("rows_scan", cost)
}

// timeGets asks for the latest values of random series, one at a time, and checks them.
func timeGets(o options, c *rows.Client, h *history, where string) (p99 float64) {
	const gets = 10_000
	rng := rand.New(rand.NewPCG(o.seed, 0))
	var took []time.Duration
	for range gets {
		t := h.fleet[rng.IntN(len(h.fleet))]
		series := rng.IntN(len(t.shapes))
		labels, began := t.seriesLabels(series), time.Now()
		cell, err := c.Latest(context.Background(), labels)
		took = append(took, time.Since(began))
		must(err)
		if want := t.value(series); cell.Time.UnixMilli() != t.at || cell.Value != want && !math.IsNaN(want) {
			must(fmt.Errorf("%v is %v at %d, not %v at %d", labels, cell.Value, cell.Time.UnixMilli(), want, t.at))
		}
	}
	fmt.Printf("%-17s latest value, %s: median %.3f ms, p99 %.3f ms\n", halite, where, percentileMs(took, 50), percentileMs(took, 99))
	return percentileMs(took, 99)
}

// timeScan returns the seconds that a sample takes to arrive, in a read of everything.
func timeScan(s *server, name string, stored int, read func() int) float64 {
	cpu, own, began := s.cpu(), clientCPU(), time.Now()
	n := read()
	seconds := time.Since(began).Seconds()
	fmt.Printf("%-17s %s: %d samples, %.1f million a second, %.1f ns of the server's CPU each and %.1f of the reader's\n",
		s.name, name, n, float64(n)/seconds/1e6, (s.cpu()-cpu)*1e9/float64(n), (clientCPU()-own)*1e9/float64(n))
	if s.name == halite && n != stored {
		must(fmt.Errorf("%s gave %d samples of %d", name, n, stored))
	}
	return seconds / float64(n)
}

func countScanned(c *rows.Client, selector string) (samples int) {
	for row, err := range c.Scan(context.Background(), rows.Scan{Filter: rows.Filter{Selector: selector}}) {
		must(err)
		samples += len(row.Cells.Values)
	}
	return samples
}

func countScannedJSON(s *server) int {
	return countReplied(client.Post(s.url+"/api/v1/rows/scan", "application/json", nil))
}

func countExported(s *server) int {
	return countReplied(client.PostForm(s.url+"/api/v1/export", url.Values{"match[]": {`{__name__!=""}`}}))
}

func countReplied(response *http.Response, err error) int {
	must(err)
	defer response.Body.Close()
	return countValues(response.Body)
}

// countValues counts the elements of every "values" list. It parses no number, so the reader costs little.
func countValues(reply io.Reader) (values int) {
	const opening = `"values":[`
	lists := bufio.NewReaderSize(reply, 16<<20)
	for {
		text, err := lists.ReadSlice(']')
		if errors.Is(err, io.EOF) {
			return values
		}
		must(err)
		if _, list, found := bytes.Cut(text, []byte(opening)); found {
			values += 1 + bytes.Count(list, []byte(","))
		}
	}
}

// timePages compares the pages of a scan's last tenth with those of its first, per sample, as rows differ in size.
func timePages(o options, c *rows.Client) (growth float64) {
	const pageRows, repeats = 200, 301
	var keys []string
	for scan := (rows.Scan{KeysOnly: true, Limit: pageRows}); len(keys) == 0 || scan.PageKey != ""; {
		page, err := c.Page(context.Background(), scan)
		must(err)
		if len(page.Rows) == pageRows || len(keys) == 0 {
			keys = append(keys, scan.PageKey)
		}
		scan.PageKey = page.Next
	}
	tenth := max(1, len(keys)/10)
	stretches := [][]string{keys[:1], keys[:tenth], keys[len(keys)-tenth:]}
	var ms, perSample [3][]float64
	rng := rand.New(rand.NewPCG(o.seed, 0))
	for i := range repeats * len(stretches) {
		n, began := i%len(stretches), time.Now()
		page, err := c.Page(context.Background(), rows.Scan{Limit: pageRows, PageKey: stretches[n][rng.IntN(len(stretches[n]))]})
		took, samples := time.Since(began).Seconds()*1e3, 0
		must(err)
		for _, row := range page.Rows {
			samples += row.Size
		}
		ms[n], perSample[n] = append(ms[n], took), append(perSample[n], took*1e6/float64(samples))
	}
	for n, name := range []string{"the first", "in the first tenth", "in the last tenth"} {
		fmt.Printf("%-17s a page of %d rows, %s of %d: median %.2f ms, %.1f ns a sample\n", halite, pageRows, name, len(keys), median(ms[n]), median(perSample[n]))
	}
	return median(perSample[2]) / median(perSample[1])
}
