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
	// TSUIDs are those of its series. The empty one stands for the global annotations.
	TSUIDs []TSUID
}

// ScopeOf returns the scope of the one annotation that has the TSUID and start of a.
func ScopeOf(a *Annotation) Scope {
	return Scope{sample.Range{Min: Millis(a.StartTime), Max: Millis(a.StartTime)}, []TSUID{a.TSUID}}
}

// selectorOf chooses the annotations whose TSUID, which is empty for a global one, matches.
func selectorOf(how labels.MatchType, tsuid string) tsdb.Matchers {
	return tsdb.Matchers{labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, annotationSeries), labels.MustNewMatcher(how, model.BucketLabel, tsuid)}
}

func (s *Scope) selectors() (selectors []tsdb.Matchers) {
	for _, tsuid := range slices.Compact(slices.Sorted(slices.Values(s.TSUIDs))) {
		selectors = append(selectors, selectorOf(labels.MatchEqual, string(tsuid)))
	}
	return selectors
}

func decodeAnnotation(ctx context.Context, note sample.Sample) (a Annotation, _ error) {
	const bytesEach = 256
	if err := control.FromContext(ctx).Reserve(bytesEach + 2*int64(len(note.Blob))); err != nil {
		return a, err
	}
	err := json.Unmarshal(note.Blob, &a)
	return a, err
}

func readAnnotations(ctx context.Context, s regions.Share, selectors []tsdb.Matchers, within sample.Range) (found []Annotation, _ error) {
	for _, selector := range selectors {
		err := read(ctx, s, selector, within, func(note sample.Sample) error {
			a, err := decodeAnnotation(ctx, note)
			found = append(found, a)
			return err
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

var annotationReader = newProcedure("opentsdb.annotations", func(ctx context.Context, s regions.Share, scope *Scope) ([]Annotation, error) {
	return readAnnotations(ctx, s, scope.selectors(), scope.Range)
})

// Annotations returns those of a scope, in order of start.
func (s Scope) Annotations(ctx context.Context, table *regions.Table) ([]Annotation, error) {
	return annotationReader.call(ctx, table, s)
}

// A MetricScope is the annotations that start in a range, on any series of some metrics.
type MetricScope struct {
	Range   sample.Range
	Metrics []string
	Global  bool // adds the global ones
}

var metricAnnotationReader = newProcedure("opentsdb.metricAnnotations", func(ctx context.Context, s regions.Share, scope *MetricScope) ([]Annotation, error) {
	var selectors []tsdb.Matchers
	if scope.Global {
		selectors = append(selectors, selectorOf(labels.MatchEqual, ""))
	}
	// Most tables have none on series, and their queries need not wait for the dictionary.
	selections, err := s.Select(ctx, tsdb.Request{Family: sample.Notes, Matchers: selectorOf(labels.MatchNotEqual, ""), Range: scope.Range})
	annotated := 0
	for _, selection := range selections {
		annotated += selection.Len()
		selection.Close()
	}
	if err == nil && annotated > 0 {
		err = useDictionary(ctx, s, func(d *dictionary) error {
			for _, metric := range slices.Compact(slices.Sorted(slices.Values(scope.Metrics))) {
				if uid := d.find(Name{Metric, metric}); uid != 0 {
					selectors = append(selectors, selectorOf(labels.MatchRegexp, uid.String()+".*"))
				}
			}
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return readAnnotations(ctx, s, selectors, scope.Range)
})

// Annotations returns those of a scope, in order of start.
func (s MetricScope) Annotations(ctx context.Context, table *regions.Table) ([]Annotation, error) {
	return metricAnnotationReader.call(ctx, table, s)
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

// An identity is what tells annotations apart.
type identity struct {
	tsuid TSUID
	start int64 // in milliseconds
}

// readEdited returns the annotations that some edits are of, reading each TSUID's only once.
func readEdited(ctx context.Context, s regions.Share, edits []Edit) (map[identity]Annotation, error) {
	edited, starts := map[identity]Annotation{}, map[TSUID][]int64{}
	for _, e := range edits {
		starts[e.TSUID] = append(starts[e.TSUID], Millis(e.StartTime))
	}
	for tsuid, times := range starts {
		slices.Sort(times)
		within := sample.Range{Min: times[0], Max: times[len(times)-1]}
		err := read(ctx, s, selectorOf(labels.MatchEqual, string(tsuid)), within, func(note sample.Sample) (err error) {
			if _, isEdited := slices.BinarySearch(times, note.Time); isEdited {
				edited[identity{tsuid, note.Time}], err = decodeAnnotation(ctx, note)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return edited, nil
}

var annotator = newProcedure("opentsdb.annotate", func(ctx context.Context, s regions.Share, edits *[]Edit) ([]Annotation, error) {
	defer lock(s)()
	edited, err := readEdited(ctx, s, *edits)
	if err != nil {
		return nil, err
	}
	var batch regions.Batch
	var stored []Annotation
	check := s.Table().SeriesCheck()
	for _, e := range *edits {
		id := identity{e.TSUID, Millis(e.StartTime)}
		series := labelset.FromLabels(labels.FromStrings(model.MetricNameLabel, annotationSeries, model.BucketLabel, string(e.TSUID)))
		if err := check.Refusal(sample.Notes, series, []int64{id.start}); err != nil {
			return nil, fmt.Errorf("%w: %w", regions.ErrInvalid, err)
		}
		edited[id] = e.applyTo(edited[id])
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
