package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// otlp puts one target's scrape in each request.
func otlp(carry func(message []byte) request) func([]*target) encoder {
	return func(fleet []*target) encoder {
		plans, began := map[*recording][]otlpMetric{}, int64(0)
		return func(due int64) scrape {
			began = cmp.Or(began, due-time.Hour.Milliseconds())
			all := scrape{samples: seriesOf(fleet)}
			for _, t := range fleet {
				if plans[t.rec] == nil {
					plans[t.rec] = planMetrics(t.shapes)
				}
				all.requests = append(all.requests, carry(t.export(plans[t.rec], began, due)))
			}
			return all
		}
	}
}

// postOTLP is plain, as the SDKs send by default, or in gzip, as the Collector does.
func postOTLP(encoding string) func(message []byte) request {
	return func(message []byte) request {
		return postOTLPAs("application/x-protobuf", encoding, encoded(message, encoding))
	}
}

func postOTLPAs(contentType, encoding string, body []byte) request {
	return func(s *server) error {
		path := "/api/v1/otlp/v1/metrics"
		if s.name == victoria {
			path = "/opentelemetry/v1/metrics"
		}
		var reply bytes.Buffer
		err := exchange("POST", s.url+path, bytes.NewReader(body), &reply, "Content-Type", contentType, "Content-Encoding", encoding)
		return cmp.Or(err, wholeSuccess(reply.Bytes()))
	}
}

func wholeSuccess(reply []byte) error {
	if len(reply) > 2 {
		return fmt.Errorf("OTLP: a partial success: %.300q", reply)
	}
	return nil
}

var zipper = gzip.NewWriter(nil)

// encoded returns a copy of body in a Content-Encoding: none, or gzip. It is for one goroutine.
func encoded(body []byte, encoding string) []byte {
	if encoding == "" {
		return bytes.Clone(body)
	}
	var out bytes.Buffer
	zipper.Reset(&out)
	_, err := zipper.Write(body)
	must(cmp.Or(err, zipper.Close()))
	return out.Bytes()
}

// The tags under which a Metric has its data.
const (
	otlpGauge     = 0x2a
	otlpSum       = 0x3a
	otlpHistogram = 0x4a
)

// An otlpMetric says which of a recording's series make up one metric.
type otlpMetric struct {
	name   string
	tag    byte
	points []*otlpPoint
}

type otlpPoint struct {
	attributes []byte
	value      int   // the series of a number, or of a histogram's sum
	buckets    []int // in the order of their bounds
}

// planMetrics makes classic histograms explicit ones, counters sums, and the rest gauges.
func planMetrics(shapes []shape) (metrics []otlpMetric) {
	isHistogram := map[string]bool{}
	for _, s := range shapes {
		if family, ok := strings.CutSuffix(s.labels["__name__"], "_bucket"); ok {
			isHistogram[family] = true
		}
	}
	positions, points := map[string]int{}, map[string]*otlpPoint{}
	for i, s := range shapes {
		name, tag, attributeTag, part := s.labels["__name__"], byte(otlpGauge), byte(0x3a), ""
		if cut := strings.LastIndexByte(name, '_'); cut > 0 {
			if part = name[cut:]; part == "_total" {
				tag = otlpSum
			} else if isHistogram[name[:cut]] && slices.Contains([]string{"_bucket", "_sum", "_count"}, part) {
				name, tag, attributeTag = name[:cut], otlpHistogram, 0x4a
			}
		}
		var attributes []byte
		for _, label := range slices.Sorted(maps.Keys(s.labels)) {
			if !slices.Contains([]string{"__name__", "job", "le"}, label) && !slices.Contains(hostLabels[:], label) {
				attributes = appendAttribute(attributes, attributeTag, label, s.labels[label])
			}
		}
		if _, ok := positions[name]; !ok {
			positions[name], metrics = len(metrics), append(metrics, otlpMetric{name: name, tag: tag})
		}
		m, p := &metrics[positions[name]], points[name+string(attributes)]
		if p == nil {
			p = &otlpPoint{attributes: attributes}
			points[name+string(attributes)], m.points = p, append(m.points, p)
		}
		if tag != otlpHistogram || part == "_sum" {
			p.value = i
		} else if part == "_bucket" {
			p.buckets = append(p.buckets, i)
			slices.SortFunc(p.buckets, func(a, b int) int { return cmp.Compare(shapes[a].bound(), shapes[b].bound()) })
		}
	}
	return metrics
}

func (s *shape) bound() float64 {
	bound, err := strconv.ParseFloat(s.labels["le"], 64)
	must(err)
	return bound
}

func appendAttribute(dst []byte, tag byte, key, value string) []byte {
	return appendField(dst, tag, appendField(appendField(nil, 0x0a, []byte(key)), 0x12, appendField(nil, 0x0a, []byte(value))))
}

func appendFixed(dst []byte, tag byte, v uint64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, tag), v)
}

// export encodes the target's next scrape as an OTLP request.
func (t *target) export(plan []otlpMetric, began, due int64) []byte {
	values := make([]float64, len(t.shapes))
	at := t.scrape(due, values)
	var metrics, metric, data, point []byte
	for _, m := range plan {
		data = data[:0]
		for _, p := range m.points {
			if point = point[:0]; m.tag != otlpGauge {
				point = appendFixed(point, 0x11, uint64(began)*1e6)
			}
			if point = appendFixed(point, 0x19, uint64(at)*1e6); m.tag == otlpHistogram {
				point = t.appendHistogram(point, p, values)
			} else {
				point = appendFixed(point, 0x21, math.Float64bits(values[p.value]))
			}
			point = append(point, p.attributes...)
			data = appendField(data, 0x0a, point)
		}
		if m.tag != otlpGauge {
			data = append(data, 0x10, 2) // cumulative
		}
		if m.tag == otlpSum {
			data = append(data, 0x18, 1) // monotonic
		}
		metric = appendField(appendField(metric[:0], 0x0a, []byte(m.name)), m.tag, data)
		metrics = appendField(metrics, 0x12, metric)
	}
	resource := appendAttribute(appendAttribute(nil, 0x0a, "service.name", t.rec.job), 0x0a, "service.instance.id", t.labels["instance"])
	for _, name := range []string{"cluster", "host", "rack"} {
		resource = appendAttribute(resource, 0x0a, name, t.labels[name])
	}
	return appendField(nil, 0x0a, appendField(appendField(nil, 0x0a, resource), 0x12, metrics))
}

func (t *target) appendHistogram(dst []byte, p *otlpPoint, values []float64) []byte {
	var counts, bounds []byte
	below := 0.0
	for _, i := range p.buckets {
		counts, below = binary.LittleEndian.AppendUint64(counts, uint64(max(values[i]-below, 0))), max(values[i], below)
		if bound := t.shapes[i].bound(); !math.IsInf(bound, 1) {
			bounds = binary.LittleEndian.AppendUint64(bounds, math.Float64bits(bound))
		}
	}
	dst = appendFixed(appendFixed(dst, 0x21, uint64(below)), 0x29, math.Float64bits(values[p.value]))
	return appendField(appendField(dst, 0x32, counts), 0x3a, bounds)
}
