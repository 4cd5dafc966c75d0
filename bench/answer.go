package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
)

type point struct {
	t int64
	v float64
}

func (p *point) UnmarshalJSON(b []byte) error {
	var pair [2]any
	if err := json.Unmarshal(b, &pair); err != nil {
		return err
	}
	t, _ := pair[0].(float64)
	text, _ := pair[1].(string)
	v, err := strconv.ParseFloat(text, 64)
	p.t, p.v = int64(math.Round(t*1000)), v
	return err
}

// An answer maps each series (or label) in an API reply to its points.
type answer map[string][]point

func key(v any) string {
	b, _ := json.Marshal(v)
	return string(b)
}

func parseAnswer(body []byte) (answer, error) {
	a := answer{}
	var list struct{ Data []any }
	if json.Unmarshal(body, &list) == nil {
		for _, item := range list.Data {
			a[key(item)] = nil
		}
		return a, nil
	}
	var reply struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  *point
				Values []point
			}
		}
	}
	err := json.Unmarshal(body, &reply)
	for _, r := range reply.Data.Result {
		if r.Value != nil {
			r.Values = []point{*r.Value}
		}
		a[key(r.Metric)] = r.Values
	}
	return a, err
}

func seconds(ms int64) string { return strconv.FormatFloat(float64(ms)/1000, 'f', 3, 64) }

func instant(s *server, expr string, at int64) (answer, error) {
	body, err := s.call("GET", "/api/v1/query", url.Values{"query": {expr}, "time": {seconds(at)}, "nocache": {"1"}})
	if err != nil {
		return nil, err
	}
	return parseAnswer(body)
}

// differs describes the first difference from want beyond float rounding, if any.
func (got answer) differs(want answer) string {
	if len(got) != len(want) {
		return fmt.Sprintf("%d series, want %d", len(got), len(want))
	}
	for name, points := range want {
		mine, ok := got[name]
		if !ok || len(mine) != len(points) {
			return fmt.Sprintf("%s: %d points, want %d", name, len(mine), len(points))
		}
		for i, w := range points {
			g := mine[i]
			same := g.v == w.v || math.IsNaN(g.v) && math.IsNaN(w.v) ||
				!math.IsInf(w.v, 0) && math.Abs(g.v-w.v) <= 1e-9*math.Abs(w.v)+1e-12
			if g.t != w.t || !same {
				return fmt.Sprintf("%s: %v, want %v", name, g, w)
			}
		}
	}
	return ""
}

// missing counts the points of want that got lacks or holds with other bits.
func (got answer) missing(want answer) (n int) {
	for name, points := range want {
		have := make(map[int64]float64, len(got[name]))
		for _, p := range got[name] {
			have[p.t] = p.v
		}
		for _, p := range points {
			if v, ok := have[p.t]; !ok || v != p.v && !(math.IsNaN(v) && math.IsNaN(p.v)) {
				n++
			}
		}
	}
	return n
}

// fetch posts a query and drops the reply, so that the client takes little CPU from the server.
func fetch(s *server, path string, form url.Values) error {
	resp, err := client.PostForm(s.url+path, form)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(resp.Body)
		return &refusal{resp.StatusCode, string(text)}
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// A refusal is an HTTP reply that is not an answer.
type refusal struct {
	status int
	body   string
}

func (r *refusal) Error() string { return fmt.Sprintf("%d: %.400s", r.status, r.body) }
