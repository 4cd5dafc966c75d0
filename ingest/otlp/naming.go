package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/otlptranslator"

	"github.com/halitedb/halite/regions/metadata"
)

// AllAttributes stands for every resource attribute in Options.Promote.
const AllAttributes = "*"

// Options say how metrics become series. The zero value is Prometheus' default.
type Options struct {
	// Strategy is one of Prometheus' translation strategies.
	Strategy otlptranslator.TranslationStrategyOption
	// Promote lists the resource attributes that every series gets as labels, except those in Ignore.
	Promote, Ignore []string
	// KeepIdentifying leaves on target_info the attributes that job and instance are made from.
	KeepIdentifying bool
	// ScopeLabels adds the otel_scope_* labels.
	ScopeLabels bool
	// CustomBuckets stores explicit histograms as native ones, and not as _bucket, _sum and _count.
	CustomBuckets bool
}

// A naming is valid Options.
type naming struct {
	Options
	metrics otlptranslator.MetricNamer
	labels  otlptranslator.LabelNamer
}

func strategies() []otlptranslator.TranslationStrategyOption {
	return []otlptranslator.TranslationStrategyOption{
		otlptranslator.UnderscoreEscapingWithSuffixes, otlptranslator.UnderscoreEscapingWithoutSuffixes,
		otlptranslator.NoUTF8EscapingWithSuffixes, otlptranslator.NoTranslation,
	}
}

func newNaming(opts Options) (*naming, error) {
	strategy := cmp.Or(opts.Strategy, otlptranslator.UnderscoreEscapingWithSuffixes)
	if !slices.Contains(strategies(), strategy) {
		return nil, fmt.Errorf("the translation strategy %q is not one of %v", strategy, strategies())
	}
	return &naming{opts, otlptranslator.NewMetricNamer("", strategy), otlptranslator.LabelNamer{
		UTF8Allowed:                 !strategy.ShouldEscape(),
		UnderscoreLabelSanitization: true, //nolint:staticcheck // still Prometheus' default
		PreserveMultipleUnderscores: true,
	}}, nil
}

func (n *naming) promotes(attribute string) bool {
	return (slices.Contains(n.Promote, attribute) || slices.Contains(n.Promote, AllAttributes)) && !slices.Contains(n.Ignore, attribute)
}

var errNoName = errors.New("it has no name")

// familyOf returns a metric's name in Prometheus, before any _bucket, _sum or _count.
func (n *naming) familyOf(m *metric) (_ string, err error) {
	switch {
	case m.family != "":
	case len(m.name) == 0:
		err = errNoName
	case len(m.name)+len(m.unit) > maxNameBytes:
		err = errLongName
	default:
		translated, _ := m.types()
		m.family, err = n.metrics.Build(otlptranslator.Metric{Name: string(m.name), Unit: string(m.unit), Type: translated})
	}
	return m.family, err
}

// types returns what a metric is once its deltas are added up.
func (m *metric) types() (otlptranslator.MetricType, model.MetricType) {
	switch {
	case m.kind == gauge:
		return otlptranslator.MetricTypeGauge, model.MetricTypeGauge
	case m.monotonic:
		return otlptranslator.MetricTypeMonotonicCounter, model.MetricTypeCounter
	case m.kind == sum:
		return otlptranslator.MetricTypeNonMonotonicCounter, model.MetricTypeGauge
	case m.kind == explicit:
		return otlptranslator.MetricTypeHistogram, model.MetricTypeHistogram
	case m.kind == exponential:
		return otlptranslator.MetricTypeExponentialHistogram, model.MetricTypeHistogram
	}
	return otlptranslator.MetricTypeSummary, model.MetricTypeSummary
}

// metadataOf describes d.metrics[i], or after the last of those target_info.
func (d *decoder) metadataOf(i int) metadata.Entry {
	if i == len(d.metrics) {
		return metadata.Entry{Metric: targetInfoName, Type: model.MetricTypeGauge, Help: "Target metadata"}
	}
	m := &d.metrics[i]
	family, err := d.naming.familyOf(m)
	if err != nil {
		return metadata.Entry{} // its points have been rejected for that
	}
	_, stored := m.types()
	return metadata.Entry{Metric: family, Type: stored, Help: string(m.description), Unit: new(otlptranslator.UnitNamer).Build(string(m.unit))}
}
