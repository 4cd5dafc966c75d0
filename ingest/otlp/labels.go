package otlp

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/tsdb/labelset"
)

const (
	serviceName      = "service.name"
	serviceNamespace = "service.namespace"
	serviceInstance  = "service.instance.id"
	targetInfoName   = "target_info"
	scopePrefix      = "otel_scope_"

	resourceAttribute = 1<<3 | wire.Delimited
	scopeAttribute    = 3<<3 | wire.Delimited

	maxNameBytes   = 1024 // of an attribute, and of a metric with its unit
	maxCachedNames = 1024
)

var (
	errLongName = fmt.Errorf("a name is over the limit of %d bytes", maxNameBytes)

	nameLabel     = []byte(model.MetricNameLabel)
	bucketLabel   = []byte(model.BucketLabel)
	quantileLabel = []byte(model.QuantileLabel)
)

// resourceLabels are what a resource adds to each of its series.
type resourceLabels struct {
	promoted []labelset.Label // yield to a point's attributes
	identity []labelset.Label // job and instance, which do not
	err      error
}

type scopeLabels struct {
	list []labelset.Label
	err  error
}

// A translator is the memory for making labels.
type translator struct {
	names map[string][]byte // from attributes to labels; outlasts a message

	// The parts of a point share these.
	point  int32
	shared []labelset.Label
	err    error

	list []labelset.Label
	text []byte
}

func (t *translator) reset() {
	if t.names == nil || len(t.names) >= maxCachedNames {
		t.names = map[string][]byte{}
	}
	t.point = -1
	clear(t.shared[:cap(t.shared)])
	clear(t.list[:cap(t.list)])
}

func (d *decoder) labelName(attribute []byte) ([]byte, error) {
	names := d.translator.names
	if name, ok := names[string(attribute)]; ok {
		return name, nil
	}
	if len(attribute) > maxNameBytes {
		return nil, errLongName
	}
	built, err := d.naming.labels.Build(string(attribute))
	name := []byte(built)
	if err == nil && len(names) < maxCachedNames {
		names[string(attribute)] = name
	}
	return name, err
}

// appendSet appends the labels of a series to dst.
func (d *decoder) appendSet(dst []byte, from source) (labelset.Set, error) {
	if from.part == targetInfo {
		set, err := d.appendTargetInfo(dst, &d.resources[from.index])
		if err != nil {
			err = fmt.Errorf("%s: %w", targetInfoName, err)
		}
		return set, err
	}
	m := &d.metrics[d.points[from.index].metric]
	set, err := d.appendPart(dst, m, from)
	if err != nil {
		err = m.errorOf(err)
	}
	return set, err
}

func (d *decoder) appendPart(dst []byte, m *metric, from source) (labelset.Set, error) {
	t := &d.translator
	family, err := d.naming.familyOf(m)
	if err != nil {
		return dst, err
	}
	if t.point != from.index {
		t.point, t.err = from.index, d.translatePoint(d.points[from.index].body, m)
	}
	if t.err != nil {
		return dst, t.err
	}
	suffix := [...]string{sumPart: "_sum", countPart: "_count", bucketPart: "_bucket", quantilePart: ""}[from.part]
	t.text = append(append(t.text[:0], family...), suffix...)
	name := t.text
	t.list = set(append(t.list[:0], t.shared...), nameLabel, name)
	if from.part == bucketPart || from.part == quantilePart {
		label := bucketLabel
		if from.part == quantilePart {
			label = quantileLabel
		}
		t.text = strconv.AppendFloat(t.text, from.bound, 'f', -1, 64)
		t.list = set(t.list, label, t.text[len(name):])
	}
	return labelset.Append(dst, t.list)
}

// translatePoint fills d.translator.shared.
func (d *decoder) translatePoint(body []byte, m *metric) error {
	t, s := &d.translator, &d.scopes[m.scope]
	r, inScope := d.labelsOfResource(&d.resources[s.resource]), d.labelsOfScope(s)
	if err := cmp.Or(r.err, inScope.err); err != nil {
		return err
	}
	attributes, err := d.attributes.read(body, m.kind.tags().attribute)
	if err != nil {
		return err
	}
	if t.shared, err = d.appendTranslated(t.shared[:0], without(attributes, model.MetricNameLabel)); err != nil {
		return err
	}
	for _, l := range r.promoted {
		if i, found := search(t.shared, l.Name); !found || len(t.shared[i].Value) == 0 {
			t.shared = set(t.shared, l.Name, l.Value)
		}
	}
	t.shared = setAll(setAll(t.shared, r.identity), inScope.list)
	return nil
}

// appendTranslated adds attributes to a sorted list. Where names become equal,
// it joins the values in the order of the original names.
func (d *decoder) appendTranslated(list, attributes []labelset.Label) ([]labelset.Label, error) {
	slices.SortStableFunc(attributes, func(a, b labelset.Label) int { return bytes.Compare(a.Name, b.Name) })
	size := 0
	for _, a := range attributes {
		name, err := d.labelName(a.Name)
		if err != nil {
			return list, err
		}
		if size += len(a.Value); size > labelset.MaxBytes {
			return list, fmt.Errorf("attribute %.64q takes the labels over the limit of %d bytes", a.Name, labelset.MaxBytes)
		}
		if i, found := search(list, name); found && len(list[i].Value) > 0 {
			a.Value = slices.Concat(list[i].Value, []byte(";"), a.Value)
		}
		list = set(list, name, a.Value)
	}
	return list, nil
}

func (d *decoder) labelsOfResource(r *resource) *resourceLabels {
	if r.labels != nil {
		return r.labels
	}
	attributes, err := d.attributes.read(r.body, resourceAttribute)
	l := &resourceLabels{err: err}
	job, named := find(attributes, serviceName)
	if namespace, ok := find(attributes, serviceNamespace); ok && named {
		job = slices.Concat(namespace, []byte("/"), job)
	}
	if len(job) > 0 {
		l.identity = set(l.identity, []byte(model.JobLabel), bytes.Clone(job))
	}
	if instance, _ := find(attributes, serviceInstance); len(instance) > 0 {
		l.identity = set(l.identity, []byte(model.InstanceLabel), bytes.Clone(instance))
	}
	for _, a := range attributes {
		if d.naming.promotes(string(a.Name)) {
			name, err := d.labelName(a.Name)
			l.promoted, l.err = set(l.promoted, name, bytes.Clone(a.Value)), cmp.Or(l.err, err)
		}
	}
	r.labels = l
	return l
}

func (d *decoder) labelsOfScope(s *scope) *scopeLabels {
	if s.labels == nil {
		s.labels = new(scopeLabels)
		if d.naming.ScopeLabels {
			s.labels.list, s.labels.err = d.translateScope(s)
		}
	}
	return s.labels
}

func (d *decoder) translateScope(s *scope) (list []labelset.Label, _ error) {
	name, version, err := cutKeyValue(s.body) // which has the same two fields
	if err != nil || len(name) == 0 {
		return nil, err
	}
	attributes, err := d.attributes.read(s.body, scopeAttribute)
	for _, a := range attributes {
		label, nameErr := d.labelName(append([]byte(scopePrefix), a.Name...))
		list, err = set(list, label, bytes.Clone(a.Value)), cmp.Or(err, nameErr)
	}
	list = set(list, []byte(scopePrefix+"name"), name)
	list = set(list, []byte(scopePrefix+"version"), version)
	return set(list, []byte(scopePrefix+"schema_url"), s.schemaURL), err
}

func (d *decoder) appendTargetInfo(dst []byte, r *resource) (labelset.Set, error) {
	t, identity := &d.translator, d.labelsOfResource(r).identity
	t.point = -1 // its labels lie in memory that is about to be reused
	attributes, err := d.attributes.read(r.body, resourceAttribute)
	if err != nil {
		return dst, err
	}
	if !d.naming.KeepIdentifying {
		attributes = without(without(without(attributes, serviceName), serviceNamespace), serviceInstance)
	}
	if t.list, err = d.appendTranslated(t.list[:0], attributes); err != nil {
		return dst, err
	}
	t.list = set(setAll(t.list, identity), nameLabel, []byte(targetInfoName))
	return labelset.Append(dst, t.list)
}

func search(sorted []labelset.Label, name []byte) (int, bool) {
	return slices.BinarySearchFunc(sorted, name, func(l labelset.Label, name []byte) int { return bytes.Compare(l.Name, name) })
}

// set adds a label to a sorted list, or replaces its value.
func set(sorted []labelset.Label, name, value []byte) []labelset.Label {
	i, found := search(sorted, name)
	if found {
		sorted[i].Value = value
		return sorted
	}
	return slices.Insert(sorted, i, labelset.Label{Name: name, Value: value})
}

func setAll(sorted, labels []labelset.Label) []labelset.Label {
	for _, l := range labels {
		sorted = set(sorted, l.Name, l.Value)
	}
	return sorted
}
