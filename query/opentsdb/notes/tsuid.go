package notes

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
)

// A TSUID names a series in upper-case hexadecimal: the metric's UID, and then
// those of each tag's key and value, in order of the key's.
type TSUID string

// ParseTSUID checks the spelling of a TSUID, and takes either letter case.
func ParseTSUID(text string) (TSUID, error) {
	upper := strings.ToUpper(text)
	if len(upper)%(2*uidDigits) != uidDigits || strings.Trim(upper, "0123456789ABCDEF") != "" {
		return "", fmt.Errorf("invalid TSUID %.100q: it must be 6 hexadecimal digits for the metric and 12 for each tag", text)
	}
	return TSUID(upper), nil
}

// TSUIDs returns that of each series, all of which have a metric. It assigns the UIDs that they lack.
func TSUIDs(ctx context.Context, table *regions.Table, series []labelset.Set) ([]TSUID, error) {
	var names []Name
	positions := map[Name]int{}
	each := func(set labelset.Set, metric func(int), tag func(key, value int)) {
		position := func(kind Kind, text []byte) int {
			at, ok := positions[Name{kind, string(text)}]
			if !ok {
				at, names = len(names), append(names, Name{kind, string(text)})
				positions[names[at]] = at
			}
			return at
		}
		for key, value := range set.All() {
			if string(key) == model.MetricNameLabel {
				metric(position(Metric, value))
			} else {
				tag(position(TagKey, key), position(TagValue, value))
			}
		}
	}
	for _, set := range series {
		each(set, func(int) {}, func(int, int) {})
	}
	if len(names) == 0 {
		return nil, nil
	}
	assigned, err := Assign(ctx, table, names)
	if err != nil {
		return nil, err
	}
	spelled := make([]string, len(assigned))
	for i, a := range assigned {
		spelled[i] = a.UID.String()
	}
	tsuids := make([]TSUID, len(series))
	var metric string
	var tags []string
	for i, set := range series {
		tags = tags[:0]
		each(set, func(at int) { metric = spelled[at] }, func(key, value int) { tags = append(tags, spelled[key]+spelled[value]) })
		slices.Sort(tags)
		tsuids[i] = TSUID(metric + strings.Join(tags, ""))
	}
	return tsuids, nil
}

var resolver = withDictionary("opentsdb.resolve", func(_ context.Context, _ regions.Share, d *dictionary, tsuids *[]TSUID) ([]labelset.Set, error) {
	series := make([]labelset.Set, len(*tsuids))
	for i, tsuid := range *tsuids {
		series[i] = d.resolve(tsuid)
	}
	return series, nil
})

func (d *dictionary) resolve(tsuid TSUID) labelset.Set {
	isKnown := true
	next := func(kind Kind) []byte {
		uid, _ := strconv.ParseUint(string(tsuid[:uidDigits]), 16, 32) // a TSUID has been checked
		text := d.text(kind, UID(uid))
		tsuid, isKnown = tsuid[uidDigits:], isKnown && text != ""
		return []byte(text)
	}
	list := []labelset.Label{{Name: []byte(model.MetricNameLabel), Value: next(Metric)}}
	for tsuid != "" && isKnown && len(list) <= labelset.MaxLabels {
		list = append(list, labelset.Label{Name: next(TagKey), Value: next(TagValue)})
	}
	if set, err := labelset.Append(nil, list); err == nil && isKnown {
		return set
	}
	return nil
}

// Resolve returns the series of each TSUID. It is empty if there can be none.
func Resolve(ctx context.Context, table *regions.Table, tsuids []TSUID) ([]labelset.Set, error) {
	if len(tsuids) == 0 {
		return nil, nil
	}
	return resolver.call(ctx, table, tsuids)
}
