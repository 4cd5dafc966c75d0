package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/parcel"
)

var openMetricsEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

type openMetricsEncoder struct {
	*Writer
	metrics  []string
	metadata map[string]metadata.Entry
	metric   string // of the series before
	layout   lineLayout
}

func newOpenMetricsEncoder(w *Writer, h Header) *openMetricsEncoder {
	e := &openMetricsEncoder{Writer: w, metrics: h.Metrics, metadata: map[string]metadata.Entry{}}
	for _, entry := range slices.Backward(h.Metadata) { // so that the newest stays
		e.metadata[entry.Metric] = entry
	}
	e.layout = lineLayout{
		separator: ' ', suffix: []byte("\n"), valueFirst: true,
		appendTime: promjson.AppendSeconds, appendFloat: promjson.AppendFloat,
	}
	return e
}

func (e *openMetricsEncoder) add(entry *parcel.Entry) error {
	if !holdsOnlyNumbers(&entry.Column) {
		if err := e.keep(entry, nil); err != nil {
			return err
		}
	}
	if metric := entry.Set.Metric(); string(metric) != e.metric {
		e.metric = string(metric)
		e.describe()
	}
	e.layout.prefix = append(appendSeries(e.layout.prefix[:0], e.metric, entry.Set), ' ')
	return e.addLines(&e.layout, &entry.Column)
}

// describe declares a gauge or a counter. The series of a histogram or a summary
// stay untyped, as a declared one would have to be interleaved by time.
func (e *openMetricsEncoder) describe() {
	family, isTotal := strings.CutSuffix(e.metric, "_total")
	entry, ok := e.metadata[e.metric]
	if !ok {
		entry = e.metadata[family]
	}
	_, familyIsTaken := slices.BinarySearch(e.metrics, family)
	switch {
	case entry.Type == model.MetricTypeCounter && isTotal && !familyIsTaken:
	case ok && entry.Type == model.MetricTypeGauge:
		family = e.metric
	case ok:
		family, entry.Type = e.metric, model.MetricTypeUnknown
	default:
		return
	}
	name := appendName(nil, family, model.LegacyValidation.IsValidMetricName(family))
	e.text = fmt.Appendf(e.text, "# TYPE %s %s\n", name, entry.Type)
	if entry.Unit != "" && strings.HasSuffix(family, "_"+entry.Unit) && !strings.Contains(entry.Unit, "\n") {
		e.text = fmt.Appendf(e.text, "# UNIT %s %s\n", name, entry.Unit)
	}
	if entry.Help != "" {
		e.text = fmt.Appendf(e.text, "# HELP %s %s\n", name, openMetricsEscaper.Replace(entry.Help))
	}
}

func (e *openMetricsEncoder) end() { e.text = append(e.text, "# EOF\n"...) }

// appendSeries quotes the names that the classic syntax does not allow, as Prometheus does.
func appendSeries(dst []byte, metric string, set labelset.Set) []byte {
	next := byte('{')
	if model.LegacyValidation.IsValidMetricName(metric) {
		dst = append(dst, metric...)
	} else {
		dst, next = appendName(append(dst, '{'), metric, false), ','
	}
	for name, value := range set.All() {
		if string(name) != model.MetricNameLabel {
			dst = appendName(append(dst, next), string(name), model.LegacyValidation.IsValidLabelName(string(name)))
			dst, next = appendName(append(dst, '='), string(value), false), ','
		}
	}
	if next == ',' {
		dst = append(dst, '}')
	}
	return dst
}

func appendName(dst []byte, name string, bare bool) []byte {
	if bare {
		return append(dst, name...)
	}
	return append(append(append(dst, '"'), openMetricsEscaper.Replace(name)...), '"')
}
