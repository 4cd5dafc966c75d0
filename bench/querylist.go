package main

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"
)

// A query is one line of a query list.
type query struct {
	name, expr string
	span, step time.Duration
}

// loadQueries returns the queries in a file whose name contains only.
func loadQueries(file, only string) (queries []query) {
	text, err := os.ReadFile(file)
	must(err)
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		f := strings.Split(line, "\t")
		if len(f) != 4 {
			must(fmt.Errorf("%s: want four fields between tabs: %s", file, line))
		}
		span, err := time.ParseDuration(f[1])
		must(err)
		step, err := time.ParseDuration(f[2])
		must(err)
		if chosen(f[0], only) {
			queries = append(queries, query{f[0], f[3], span, step})
		}
	}
	if len(queries) == 0 {
		must(fmt.Errorf("%s: no query's name contains %q", file, only))
	}
	return queries
}

// request returns the API call that asks q about one host, up to the time end.
func (q query) request(end int64, host int) (path string, form url.Values) {
	expr := strings.ReplaceAll(q.expr, "$host", hostName(host))
	form = url.Values{"start": {seconds(end - q.span.Milliseconds())}, "end": {seconds(end)}}
	switch {
	case expr[0] == '/':
		path, match, _ := strings.Cut(expr, " ")
		if match != "" {
			form.Set("match[]", match)
		}
		return path, form
	case q.step == 0:
		return "/api/v1/query", url.Values{"query": {expr}, "time": {seconds(end)}}
	}
	form.Set("query", expr)
	form.Set("step", seconds(q.step.Milliseconds()))
	return "/api/v1/query_range", form
}

// ask times one request, in milliseconds. nocache turns result caches off; block caches stay on.
func (q query) ask(s *server, end int64, host int) ([]byte, float64, error) {
	path, form := q.request(end, host)
	form.Set("nocache", "1")
	began := time.Now()
	body, err := s.call("GET", path, form)
	return body, time.Since(began).Seconds() * 1e3, err
}

func (q query) answerOf(s *server, end int64, host int) (answer, float64) {
	body, ms, err := q.ask(s, end, host)
	must(err)
	a, err := parseAnswer(body)
	must(err)
	return a, ms
}

// mustAsk is answerOf for a query whose answer is never empty.
func (q query) mustAsk(s *server, end int64, host int) (answer, float64) {
	a, ms := q.answerOf(s, end, host)
	if len(a) == 0 {
		must(fmt.Errorf("%s: %s: the answer is empty", s.name, q.name))
	}
	return a, ms
}
