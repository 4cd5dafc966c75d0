package notes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const annotationSeries = "__annotation__"

// An Annotation is a note on a series or, without a TSUID, on the whole table.
type Annotation struct {
	TSUID       TSUID             `json:"tsuid,omitempty"`
	StartTime   int64             `json:"startTime"`
	EndTime     int64             `json:"endTime"`
	Description string            `json:"description"`
	Notes       string            `json:"notes"`
	Custom      map[string]string `json:"custom"`
}

// Millis returns an annotation's time, which is in seconds unless it is too large for that.
func Millis(time int64) int64 {
	if time <= math.MaxUint32 {
		return time * 1000
	}
	return time
}

// A Scope is the annotations that start in a range.
type Scope struct {
	Range sample.Range
	// TSUIDs, if there are any, narrow it to those. The empty one stands for the global annotations.
	TSUIDs []TSUID
}

// ScopeOf returns the scope of the one annotation that has the TSUID and start of a.
func ScopeOf(a *Annotation) Scope {
	return Scope{sample.Range{Min: Millis(a.StartTime), Max: Millis(a.StartTime)}, []TSUID{a.TSUID}}
}

func (s *Scope) selectors() (selectors []tsdb.Matchers) {
	name := labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, annotationSeries)
	if len(s.TSUIDs) == 0 {
		return []tsdb.Matchers{{name}}
	}
	for _, tsuid := range slices.Compact(slices.Sorted(slices.Values(s.TSUIDs))) {
		selectors = append(selectors, tsdb.Matchers{name, labels.MustNewMatcher(labels.MatchEqual, model.BucketLabel, string(tsuid))})
	}
	return selectors
}

func readAnnotations(ctx context.Context, s regions.Share, scope *Scope) (found []Annotation, _ error) {
	const bytesEach = 256
	for _, selector := range scope.selectors() {
		err := read(ctx, s, selector, scope.Range, func(note sample.Sample) error {
			found = append(found, Annotation{})
			if err := control.FromContext(ctx).Reserve(bytesEach + 2*int64(len(note.Blob))); err != nil {
				return err
			}
			return json.Unmarshal(note.Blob, &found[len(found)-1])
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b Annotation) int {
		return cmp.Or(cmp.Compare(Millis(a.StartTime), Millis(b.StartTime)), cmp.Compare(a.TSUID, b.TSUID))
	})
	return found, nil
}

var annotationReader = newProcedure("opentsdb.annotations", readAnnotations)

// Annotations returns those of a scope, in order of start.
func (s Scope) Annotations(ctx context.Context, table *regions.Table) ([]Annotation, error) {
	return annotationReader.call(ctx, table, s)
}

// Delete removes the annotations of a scope, and returns how many there were.
func (s Scope) Delete(ctx context.Context, table *regions.Table) (int, error) {
	found, err := s.Annotations(ctx, table)
	if err != nil || len(found) == 0 {
		return 0, err
	}
	var selectors [][]*labels.Matcher
	for _, selector := range s.selectors() {
		selectors = append(selectors, selector)
	}
	return len(found), table.Delete(ctx, selectors, s.Range)
}

// Fields are a set of an annotation's contents.
type Fields uint8

// The contents of an annotation.
const (
	EndTime Fields = 1 << iota
	Description
	Notes
	Custom

	AllFields = EndTime | Description | Notes | Custom
)

// An Edit sets some fields of an annotation, which it creates if need be.
type Edit struct {
	Annotation
	Fields Fields
}

func (e *Edit) applyTo(a Annotation) Annotation {
	if a.TSUID, a.StartTime = e.TSUID, e.StartTime; e.Fields&EndTime != 0 {
		a.EndTime = e.EndTime
	}
	if e.Fields&Description != 0 {
		a.Description = e.Description
	}
	if e.Fields&Notes != 0 {
		a.Notes = e.Notes
	}
	if e.Fields&Custom != 0 {
		a.Custom = e.Custom
	}
	return a
}

var annotator = newProcedure("opentsdb.annotate", func(ctx context.Context, s regions.Share, edits *[]Edit) ([]Annotation, error) {
	defer lock(s)()
	type identity struct {
		tsuid TSUID
		start int64
	}
	var batch regions.Batch
	var stored []Annotation
	edited, check := map[identity]Annotation{}, s.Table().SeriesCheck()
	for _, e := range *edits {
		id := identity{e.TSUID, Millis(e.StartTime)}
		old, isEdited := edited[id]
		if !isEdited {
			found, err := readAnnotations(ctx, s, new(ScopeOf(&e.Annotation)))
			if err != nil {
				return nil, err
			} else if len(found) > 0 {
				old = found[0]
			}
		}
		series := labelset.FromLabels(labels.FromStrings(model.MetricNameLabel, annotationSeries, model.BucketLabel, string(e.TSUID)))
		if err := check.Refusal(sample.Notes, series, []int64{id.start}); err != nil {
			return nil, fmt.Errorf("%w: %w", regions.ErrInvalid, err)
		}
		edited[id] = e.applyTo(old)
		blob, err := json.Marshal(edited[id])
		if err != nil {
			return nil, err
		}
		batch.Add(sample.Notes, series, noteOf(id.start, blob))
		stored = append(stored, edited[id])
	}
	return stored, write(ctx, s, &batch)
})

// Annotate makes all of the edits or none, and returns the annotations as they are stored.
func Annotate(ctx context.Context, table *regions.Table, edits []Edit) ([]Annotation, error) {
	return annotator.call(ctx, table, edits)
}
