package export

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/halitedb/halite/query/export/jsonl"
	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

// listKeys open the list of a line's values, by their kind.
var listKeys = [...]string{
	sample.Float:          `,"values":[`,
	sample.Int:            `,"integers":true,"values":[`,
	sample.Histogram:      `,"histograms":[`,
	sample.FloatHistogram: `,"floatHistograms":[`,
	sample.Bytes:          `,"exemplars":[`,
}

// familySuffixes are what a series' name may have beyond that of its family.
var familySuffixes = []string{"", "_total", "_bucket", "_sum", "_count", "_created", "_info", "_gsum", "_gcount"}

type jsonEncoder struct {
	*Writer
	began    bool
	metadata map[string][]metadata.Entry // by family, until it is written
	metric   []byte                      // of the line before

	// The times of the line before, which the next mostly shares.
	times     []int64
	timesText []byte
}

func newJSONEncoder(w *Writer, h Header) *jsonEncoder {
	w.held = len("}\n") // any line may turn out to be the last
	e := &jsonEncoder{Writer: w, metadata: map[string][]metadata.Entry{}}
	for _, entry := range slices.Backward(h.Metadata) { // so that an import sees the newest last
		e.metadata[entry.Metric] = append(e.metadata[entry.Metric], entry)
	}
	return e
}

// add writes a line for each stretch of samples of one kind.
func (e *jsonEncoder) add(entry *parcel.Entry) error {
	if entry.Family == sample.Exemplars {
		e.Exemplars += int64(entry.Len())
	} else {
		e.Samples += int64(entry.Len())
	}
	var to int
	for from := 0; from < entry.Len(); from = to {
		kind := entry.At(from).Kind
		if to = from + 1; len(entry.Kinds) == 0 {
			to = entry.Len()
		}
		for to < entry.Len() && entry.Kinds[to] == kind {
			to++
		}
		c := entry.Slice(from, to)
		e.text = promjson.AppendLabelSet(append(e.text, `{"metric":`...), entry.Set)
		if err := e.addValues(kind, &c); err != nil {
			return err
		}
		e.addTimes(&c)
		e.addMetadata(entry.Set.Metric())
		if !e.began {
			e.text, e.began = fmt.Appendf(e.text, `,"begin":%d`, jsonl.Version), true
		}
		e.text = append(e.text, "}\n"...)
		if err := e.spill(); err != nil {
			return err
		}
	}
	return nil
}

func (e *jsonEncoder) addValues(kind sample.Kind, c *sample.Column) (err error) {
	text := append(e.text, listKeys[kind]...)
	switch kind {
	case sample.Float:
		text = appendFloats(text, c.Values)
	case sample.Int:
		text = appendInts(text, c.Ints)
	case sample.Bytes:
		for i, labels := range c.Blobs {
			text = promjson.AppendLabelSet(append(text, `{"labels":`...), labels)
			text = append(jsonl.AppendFloat(append(text, `,"value":`...), c.Values[i]), "},"...)
		}
	default:
		for i := 0; i < c.Len() && err == nil; i++ {
			text, err = jsonl.AppendHistogram(text, c.At(i))
			text = append(text, ',')
		}
	}
	e.text = closeList(text)
	return err
}

func (e *jsonEncoder) addTimes(c *sample.Column) {
	if !slices.Equal(e.times, c.Times) {
		e.times = append(e.times[:0], c.Times...)
		e.timesText = closeList(appendInts(append(e.timesText[:0], `,"timestamps":[`...), c.Times))
	}
	e.text = append(e.text, e.timesText...)
	if slices.ContainsFunc(c.Starts, func(start int64) bool { return start != 0 }) {
		e.text = closeList(appendInts(append(e.text, `,"starts":[`...), c.Starts))
	}
}

// addMetadata describes a family on the first of its lines.
func (e *jsonEncoder) addMetadata(metric []byte) {
	if len(e.metadata) == 0 || bytes.Equal(metric, e.metric) {
		return
	}
	e.metric = append(e.metric[:0], metric...)
	var entries []metadata.Entry
	for _, suffix := range familySuffixes {
		if family, ok := strings.CutSuffix(string(metric), suffix); ok {
			entries = append(entries, e.metadata[family]...)
			delete(e.metadata, family)
		}
	}
	if len(entries) > 0 {
		text, _ := json.Marshal(entries) // strings always can be
		e.text = append(append(e.text, `,"metadata":`...), text...)
	}
}

func (e *jsonEncoder) end() {
	if e.began {
		e.text = append(e.text[:len(e.text)-e.held], `,"end":true}`+"\n"...)
	}
}

// appendFloats puts a comma after each value. It copies the text of one that repeats.
func appendFloats(dst []byte, values []float64) []byte {
	for i := 0; i < len(values); {
		from, first := len(dst), i
		dst = append(jsonl.AppendFloat(dst, values[i]), ',')
		for i++; i < len(values) && math.Float64bits(values[i]) == math.Float64bits(values[first]); {
			i++
		}
		for end := from + (i-first)*(len(dst)-from); len(dst) < end; {
			dst = append(dst, dst[from:min(len(dst), from+end-len(dst))]...)
		}
	}
	return dst
}

func appendInts(dst []byte, values []int64) []byte {
	for _, v := range values {
		dst = append(promjson.AppendInt(dst, v), ',')
	}
	return dst
}

// closeList replaces the comma after a list's last element.
func closeList(text []byte) []byte { return append(text[:len(text)-1], ']') }
