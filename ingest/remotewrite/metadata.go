package remotewrite

import (
	"fmt"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/regions/metadata"
)

// metricTypes is by their number, which is the same in both versions.
var metricTypes = [...]model.MetricType{
	model.MetricTypeUnknown, model.MetricTypeCounter, model.MetricTypeGauge, model.MetricTypeHistogram,
	model.MetricTypeGaugeHistogram, model.MetricTypeSummary, model.MetricTypeInfo, model.MetricTypeStateset,
}

// A description is the metadata of a metric, still in the message.
type description struct {
	metric, help, unit extent
	kind               uint8 // in metricTypes
	mayBePart          bool  // the name may be that of a series of a classic histogram or summary
}

func knownKind(number uint64) uint8 {
	if number >= uint64(len(metricTypes)) {
		return 0
	}
	return uint8(number)
}

// metadataV1 adds a MetricMetadata message.
func (d *decoder) metadataV1(b []byte) error {
	var m description
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Varint:
			m.kind = knownKind(f.Number)
		case 2<<3 | wire.Delimited:
			m.metric = d.extentOf(f.Bytes)
		case 4<<3 | wire.Delimited:
			m.help = d.extentOf(f.Bytes)
		case 5<<3 | wire.Delimited:
			m.unit = d.extentOf(f.Bytes)
		}
	}
	if len(d.descriptions) >= d.maxItems {
		return errTooDense
	}
	d.descriptions, d.metadataKeys = append(d.descriptions, m), append(d.metadataKeys, xxh3.HashSeed(b, d.seeds[v1]))
	return f.Err
}

// isDescribed reports whether a Metadata message of 2.0 is empty, or the last that the metric had.
func (d *decoder) isDescribed(metric int, b []byte) bool {
	return len(b) == 0 || string(d.bytesAt(d.described[metric])) == string(b)
}

// describe adds a Metadata message of 2.0 for the metric that a symbol names.
func (d *decoder) describe(metric int, b []byte, mayBePart bool) error {
	var kind uint8
	var help, unit uint64
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Varint:
			kind = knownKind(f.Number)
		case 3<<3 | wire.Varint:
			help = f.Number
		case 4<<3 | wire.Varint:
			unit = f.Number
		}
	}
	if last := max(help, unit); f.Err == nil && last >= uint64(len(d.symbols)) {
		f.Err = d.noSymbol(last)
	}
	if f.Err != nil {
		return fmt.Errorf("invalid metadata: %w", f.Err)
	}
	name := d.symbolKeys[metric]
	key := foldedProduct(name.Lo, d.symbolKeys[help].Hi) + foldedProduct(name.Hi+uint64(kind), d.symbolKeys[unit].Lo)
	d.descriptions = append(d.descriptions, description{d.symbols[metric], d.symbols[help], d.symbols[unit], kind, mayBePart})
	d.metadataKeys, d.described[metric] = append(d.metadataKeys, key), d.extentOf(b)
	return nil
}

// metadataEntry returns what d.metadataKeys[i] stands for.
func (d *decoder) metadataEntry(i int) metadata.Entry {
	// What is cut off would be refused anyway, and need not be copied for every series that refers to it.
	text := func(e extent) string {
		return string(d.bytesAt(extent{e.from, min(e.to, e.from+metadata.MaxEntryBytes+1)}))
	}
	m := d.descriptions[i]
	entry := metadata.Entry{Metric: text(m.metric), Type: metricTypes[m.kind], Help: text(m.help), Unit: text(m.unit)}
	if m.mayBePart {
		entry.Metric = familyOf(entry.Metric, entry.Type)
	}
	return entry
}

// familyOf returns the name under which Prometheus lists the metadata of a series.
func familyOf(metric string, kind model.MetricType) string {
	if kind == model.MetricTypeHistogram || kind == model.MetricTypeGaugeHistogram || kind == model.MetricTypeSummary {
		for _, suffix := range [...]string{"_bucket", "_sum", "_count", "_gsum", "_gcount", "_created"} {
			if family, ok := strings.CutSuffix(metric, suffix); ok {
				return family
			}
		}
	}
	return metric
}
