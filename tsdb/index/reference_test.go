package index

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/labelset"
)

func setOf(namesAndValues ...string) labelset.Set {
	return labelset.FromLabels(labels.FromStrings(namesAndValues...))
}

// A reference is the plain version of an Index.
type reference map[uint32]labels.Labels

func (ref reference) ids() []uint32 { return slices.Sorted(maps.Keys(ref)) }

func (ref reference) subset(keep func(uint32, labels.Labels) bool) reference {
	kept := maps.Clone(ref)
	maps.DeleteFunc(kept, func(id uint32, ls labels.Labels) bool { return !keep(id, ls) })
	return kept
}

func (ref reference) matching(matchers []*labels.Matcher) reference {
	for _, m := range matchers {
		matches := func(value string) bool { return value == m.Value }
		if m.Type == labels.MatchRegexp || m.Type == labels.MatchNotRegexp {
			matches = regexp.MustCompile("^(?s:" + m.Value + ")$").MatchString
		}
		want, verdicts := m.Type == labels.MatchEqual || m.Type == labels.MatchRegexp, map[string]bool{}
		ref = ref.subset(func(_ uint32, ls labels.Labels) bool {
			value := ls.Get(m.Name)
			if _, ok := verdicts[value]; !ok {
				verdicts[value] = matches(value) == want
			}
			return verdicts[value]
		})
	}
	return ref
}

func requireSameList[T comparable](t *testing.T, want, got []T, context ...any) {
	t.Helper()
	if !slices.Equal(want, got) {
		require.Equal(t, want, got, context...)
	}
}

func requireHolds(t *testing.T, ref reference, x *Index) {
	t.Helper()
	require.Equal(t, len(ref), x.Len())
	requireSameList(t, ref.ids(), x.All().ToArray())
	for id, ls := range ref {
		set := labelset.FromLabels(ls)
		found, ok := x.Lookup(set)
		require.True(t, ok && found == id && x.Has(id), "series %d", id)
		require.True(t, labels.Equal(ls, x.Labels(id)), "series %d", id)
		requireSameList(t, append([]byte("kept"), set...), x.AppendSet([]byte("kept"), id))
	}
}

// A world is a random index beside its reference.
type world struct {
	*rand.Rand
	index *Index
	ref   reference
	used  []uint32 // superseded ids included
}

var (
	worldNames  = []string{"A", "__name__", "instance", "job", "le", "quantile", "pod", "zone", "ünï.code"}
	worldValues = []string{"a", "b", "ab", "A", "a\nb", "é", "1", "1.0", "10", "2", "+Inf", "NaN", "-1e3", strings.Repeat("long", 70)}
	worldRegexp = []string{
		"", ".*", ".+", "a|b", "a|", "a|a|b", "a.*", ".*b", "a.b", "(?i)a", "(?i)a.*", "[ab]+", "[^a]", ".?", "(a|b)?",
		"v1.*", "v[0-9]", "v.*7", "v1|v2|v30|none", "1.0", `\+Inf|1`, ".*o.*", "(.+)", "^a$", "nothing",
	}
)

// forWorlds runs a test on indexes of many sizes and orders of id.
func forWorlds(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, newWorld(seed)) })
	}
}

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1)), index: New(), ref: reference{}}
	id, stride := pick(w, []uint32{0, 1, 65000, 3 << 20}), pick(w, []int{1, 1, 3, 5000})
	for range []int{0, 1, 20, 200, 600, 2500}[seed%6] {
		w.used = append(w.used, id)
		id += 1 + uint32(w.IntN(stride))
	}
	if seed/6%2 == 1 {
		w.Shuffle(len(w.used), func(i, j int) { w.used[i], w.used[j] = w.used[j], w.used[i] })
	}
	owners, b := map[string]uint32{}, labels.NewBuilder(labels.EmptyLabels())
	for _, id := range w.used {
		// Changing a few labels at a time gives postings with long spans, and repeated series.
		for range w.IntN(4) {
			b.Set(pick(w, worldNames), w.value())
		}
		if seed >= 12 {
			b.Set("__name__", pick(w, worldValues[:3]))
		}
		ls := b.Labels()
		w.index.Insert(id, labelset.FromLabels(ls))
		if rival, ok := owners[ls.String()]; ok {
			delete(w.ref, rival)
			id = max(id, rival)
		}
		w.ref[id], owners[ls.String()] = ls, id
	}
	return w
}

func pick[T any](w *world, from []T) T { return from[w.IntN(len(from))] }

func (w *world) value() string {
	switch w.IntN(4) {
	case 0:
		return ""
	case 1:
		return fmt.Sprint("v", w.IntN(300))
	default:
		return pick(w, worldValues)
	}
}

func (w *world) name() string {
	if w.IntN(20) == 0 {
		return "absent"
	}
	return pick(w, worldNames)
}

// someIDs returns ids, some superseded and one unknown, and the series among them.
func (w *world) someIDs() (*roaring.Bitmap, reference) {
	ids, oneIn := roaring.BitmapOf(1<<30), pick(w, []int{1, 2, 10, 100})
	for _, id := range w.used {
		if w.IntN(oneIn) == 0 {
			ids.Add(id)
		}
	}
	return ids, w.ref.subset(func(id uint32, _ labels.Labels) bool { return ids.Contains(id) })
}

func TestDictionaryAgreesWithReference(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		requireHolds(t, w.ref, w.index)
		size := w.index.Size()
		for _, id := range w.used {
			w.index.Insert(id, w.index.AppendSet(nil, id))
			_, current := w.ref[id]
			require.Equal(t, current, w.index.Has(id))
		}
		require.Equal(t, size, w.index.Size())
		requireHolds(t, w.ref, w.index)
	})
}

func TestSelectAgreesWithRegexp(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		for range 150 {
			var matchers []*labels.Matcher
			for range 1 + w.IntN(3) {
				kind, value := labels.MatchType(w.IntN(4)), w.value()
				if kind >= labels.MatchRegexp {
					value = pick(w, worldRegexp)
				}
				matchers = append(matchers, labels.MustNewMatcher(kind, w.name(), value))
			}
			got := w.index.Select(matchers)
			requireSameList(t, w.ref.matching(matchers).ids(), got.ToArray(), "%v", matchers)
			require.NoError(t, got.Validate())
		}
	})
}

func TestListingsAgreeWithReference(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		for range 20 {
			ids, ref := w.someIDs()
			values, byMetric := map[string]map[string]bool{}, map[string][]uint32{}
			for _, id := range ref.ids() {
				metric := ref[id].Get("__name__")
				byMetric[metric] = append(byMetric[metric], id)
				ref[id].Range(func(l labels.Label) {
					if values[l.Name] == nil {
						values[l.Name] = map[string]bool{}
					}
					values[l.Name][l.Value] = true
				})
			}
			requireSameList(t, slices.Sorted(maps.Keys(values)), w.index.LabelNames(ids))

			name := w.name()
			want := slices.Sorted(maps.Keys(values[name]))
			requireSameList(t, want, w.index.LabelValues(name, ids, 0))
			limit := 1 + w.IntN(20)
			requireSameList(t, want[:min(limit, len(want))], w.index.LabelValues(name, ids, limit))

			var metrics []Metric
			for _, name := range slices.Sorted(maps.Keys(byMetric)) {
				metrics = append(metrics, Metric{name, byMetric[name]})
			}
			require.Equal(t, metrics, w.index.ByMetric(ids))
		}
	})
}

func TestProjectionAgreesWithReference(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		for _, without := range []bool{false, true} {
			names := []string{w.name(), w.name(), w.name()}[:w.IntN(4)]
			projection := w.index.Project(names, without)
			byKey, byLabels := map[string]string{}, map[string]string{}
			for id, ls := range w.ref {
				b := labels.NewBuilder(ls)
				ls.Range(func(l labels.Label) {
					if slices.Contains(names, l.Name) == without {
						b.Del(l.Name)
					}
				})
				want, key := b.Labels().String(), string(projection.AppendKey(nil, id))
				require.Equal(t, want, projection.Labels(id).String())
				require.Equal(t, want, cmp.Or(byKey[key], want))
				require.Equal(t, key, cmp.Or(byLabels[want], key))
				byKey[key], byLabels[want] = want, key
			}
		}
	})
}

func TestSortForTilesAgreesWithReference(t *testing.T) {
	others := func(ls labels.Labels) labels.Labels {
		return labels.NewBuilder(ls).Del("__name__", "job", "instance", "le", "quantile").Labels()
	}
	bySet := func(a, b labels.Labels) int {
		return cmp.Or(cmp.Compare(a.Get("job"), b.Get("job")), cmp.Compare(a.Get("instance"), b.Get("instance")),
			labels.Compare(others(a), others(b)))
	}
	byBound := func(a, b string) int { return cmp.Or(cmp.Compare(parseBound(a), parseBound(b)), cmp.Compare(a, b)) }
	forWorlds(t, func(t *testing.T, w *world) {
		for _, metric := range w.index.ByMetric(w.index.All()) {
			ids, starts := slices.Clone(metric.IDs), make([]bool, len(metric.IDs))
			w.index.SortForTiles(ids, starts)
			requireSameList(t, metric.IDs, slices.Sorted(slices.Values(ids)))
			require.True(t, starts[0])
			for i := 1; i < len(ids); i++ {
				a, b := w.ref[ids[i-1]], w.ref[ids[i]]
				order := bySet(a, b)
				require.Equal(t, order != 0, starts[i], "%s, %s", a, b)
				order = cmp.Or(order, byBound(a.Get("le"), b.Get("le")), byBound(a.Get("quantile"), b.Get("quantile")))
				require.Negative(t, order, "%s, %s", a, b)
			}
		}
	})
}

func TestCopiesAgreeWithReference(t *testing.T) {
	forWorlds(t, func(t *testing.T, w *world) {
		ids, ref := w.someIDs()
		even := func(set labelset.Set) bool { return set.Salt()%2 == 0 }
		for _, keep := range []func(labelset.Set) bool{nil, even} {
			want := ref.subset(func(_ uint32, ls labels.Labels) bool { return keep == nil || keep(labelset.FromLabels(ls)) })
			copied, loaded := New(), New()
			copied.CopyFrom(w.index, ids, keep)
			requireHolds(t, want, copied)
			for _, block := range encode(t, w.index, ids) {
				require.NoError(t, loaded.LoadBlock(block, keep))
				require.NoError(t, loaded.LoadBlock(block, keep))
			}
			requireHolds(t, want, loaded)

			// A series that was left out leaves nothing behind.
			require.Equal(t, copied.lastPair, loaded.lastPair)
			jobs := []*labels.Matcher{labels.MustNewMatcher(labels.MatchRegexp, "job", "[av].*")}
			requireSameList(t, want.matching(jobs).ids(), loaded.Select(jobs).ToArray())
		}
	})
}
