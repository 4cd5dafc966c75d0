package notes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Kind is one of the three spaces of names.
type Kind uint8

// The kinds of name.
const (
	Metric Kind = iota
	TagKey
	TagValue

	NumKinds = 3
)

func (k Kind) String() string { return [NumKinds]string{"metric", "tagk", "tagv"}[k] }

func (k Kind) seriesName() string { return "__uid_" + k.String() + "__" }

// A Name is a metric, a tag key or a tag value.
type Name struct {
	Kind Kind
	Text string
}

func (n Name) size() int64 { return nameBytes + int64(len(n.Text)) }

// A UID stands for a name. Zero is none.
type UID uint32

const (
	uidDigits = 6
	maxUID    = 1<<(4*uidDigits) - 1
)

func (u UID) String() string { return fmt.Sprintf("%0*X", uidDigits, uint32(u)) }

// A dictionary is a table's UIDs. The table's lock guards it.
type dictionary struct {
	uids  map[Name]UID // nil until loaded
	texts [NumKinds][]string
	// durable counts the texts that may be shown. The others were in a write that
	// failed but may have gone in, so they keep their UIDs and are written again.
	durable [NumKinds]int
	memory  *account
}

// useDictionary holds the table's lock while it calls use.
func useDictionary(ctx context.Context, s regions.Share, use func(*dictionary) error) error {
	defer lock(s)()
	d := regions.Local[dictionary](s)
	if d.uids == nil {
		loaded, err := load(ctx, s)
		if err != nil {
			return err
		}
		*d = loaded
		d.memory = newAccount(s, d)
		for name := range d.uids {
			d.memory.charge(name.size())
		}
	}
	return use(d)
}

func withDictionary[Q, A any](name string, use func(context.Context, regions.Share, *dictionary, *Q) (A, error)) procedure[Q, A] {
	return newProcedure(name, func(ctx context.Context, s regions.Share, question *Q) (answer A, _ error) {
		err := useDictionary(ctx, s, func(d *dictionary) (err error) {
			answer, err = use(ctx, s, d, question)
			return err
		})
		return answer, err
	})
}

func load(ctx context.Context, s regions.Share) (dictionary, error) {
	d := dictionary{uids: map[Name]UID{}}
	for kind := range Kind(NumKinds) {
		series := tsdb.Matchers{labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, kind.seriesName())}
		err := read(ctx, s, series, sample.Range{Min: sample.Timeless + 1, Max: sample.Timeless + maxUID}, func(note sample.Sample) error {
			lost := int(note.Time-sample.Timeless) - 1 - len(d.texts[kind]) // to a repair, and not to be reused
			d.texts[kind] = append(d.texts[kind], make([]string, lost)...)
			d.add(Name{kind, string(note.Blob)})
			return nil
		})
		if err != nil {
			return d, err
		}
		d.durable[kind] = len(d.texts[kind])
	}
	return d, nil
}

func (d *dictionary) add(name Name) {
	d.texts[name.Kind] = append(d.texts[name.Kind], name.Text)
	d.uids[name] = UID(len(d.texts[name.Kind]))
}

func (d *dictionary) find(name Name) UID {
	if uid := d.uids[name]; int(uid) <= d.durable[name.Kind] {
		return uid
	}
	return 0
}

func (d *dictionary) text(kind Kind, uid UID) string {
	if uid == 0 || int(uid) > d.durable[kind] {
		return ""
	}
	return d.texts[kind][uid-1]
}

// assign gives a durable UID to each name that lacks one.
func (d *dictionary) assign(ctx context.Context, s regions.Share, names []Name) error {
	if !slices.ContainsFunc(names, func(name Name) bool { return d.find(name) == 0 }) {
		return nil
	}
	var needed int64
	for _, name := range names {
		if d.uids[name] == 0 {
			needed += name.size()
		}
	}
	if err := d.memory.refusal(needed); needed > 0 && err != nil {
		return err
	}
	for _, name := range names {
		if d.uids[name] != 0 {
			continue
		}
		if len(d.texts[name.Kind]) == maxUID {
			return fmt.Errorf("%w: all %d UIDs of kind %s are taken", regions.ErrInvalid, maxUID, name.Kind)
		}
		d.add(Name{name.Kind, strings.Clone(name.Text)})
		d.memory.charge(name.size())
	}
	var batch regions.Batch
	for kind, texts := range d.texts {
		var notes []sample.Sample
		for i := d.durable[kind]; i < len(texts); i++ {
			notes = append(notes, noteOf(sample.Timeless+int64(i+1), []byte(texts[i])))
		}
		batch.Add(sample.Notes, labelset.AppendLabel(nil, model.MetricNameLabel, Kind(kind).seriesName()), notes...)
	}
	if err := write(ctx, s, &batch); err != nil {
		return err
	}
	for kind, texts := range d.texts {
		d.durable[kind] = len(texts)
	}
	return nil
}

// An Assignment is a name's UID, and whether the call gave it.
type Assignment struct {
	UID   UID
	IsNew bool
}

var assigner = withDictionary("opentsdb.assign", func(ctx context.Context, s regions.Share, d *dictionary, names *[]Name) ([]Assignment, error) {
	before := d.durable
	if err := d.assign(ctx, s, *names); err != nil {
		return nil, err
	}
	assigned := make([]Assignment, len(*names))
	for i, name := range *names {
		assigned[i] = Assignment{d.uids[name], int(d.uids[name]) > before[name.Kind]}
	}
	return assigned, nil
})

// Assign returns the UID of each name, and gives one to those that have none.
func Assign(ctx context.Context, table *regions.Table, names []Name) ([]Assignment, error) {
	return assigner.call(ctx, table, names)
}

var finder = withDictionary("opentsdb.find", func(_ context.Context, _ regions.Share, d *dictionary, names *[]Name) ([]UID, error) {
	uids := make([]UID, len(*names))
	for i, name := range *names {
		uids[i] = d.find(name)
	}
	return uids, nil
})

// Find returns the UID of each name, if it has one.
func Find(ctx context.Context, table *regions.Table, names []Name) ([]UID, error) {
	return finder.call(ctx, table, names)
}

type suggestion struct {
	Prefix Name
	Limit  int
}

var suggester = withDictionary("opentsdb.assigned", func(_ context.Context, _ regions.Share, d *dictionary, q *suggestion) (found []string, _ error) {
	beyond := "" // once set, there are enough names before it
	for _, text := range d.texts[q.Prefix.Kind][:d.durable[q.Prefix.Kind]] {
		if text == "" || !strings.HasPrefix(text, q.Prefix.Text) || beyond != "" && text >= beyond {
			continue
		}
		if found = append(found, text); len(found)/2 > q.Limit {
			slices.Sort(found)
			found, beyond = found[:q.Limit], found[q.Limit]
		}
	}
	slices.Sort(found)
	return found[:min(len(found), q.Limit)], nil
})

// Suggest returns the first names, in order of bytes, that have a UID and begin with a prefix.
func Suggest(ctx context.Context, table *regions.Table, prefix Name, limit int) ([]string, error) {
	return suggester.call(ctx, table, suggestion{prefix, limit})
}
