package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/tsdb/labelset"
)

// Limits on attributes, far above what SDKs send.
const (
	maxAttributes = 1024
	maxDepth      = 16 // of arrays and maps within each other
)

var (
	errTooManyAttributes = fmt.Errorf("there are more attributes than the limit of %d", maxAttributes)
	errValueTooLarge     = fmt.Errorf("an attribute is over the limit of %d bytes, or %d levels deep", labelset.MaxBytes, maxDepth)
)

// The tags of AnyValue.
const (
	stringValue = 1<<3 | wire.Delimited
	boolValue   = 2<<3 | wire.Varint
	intValue    = 3<<3 | wire.Varint
	doubleValue = 4<<3 | wire.Fixed64
	arrayValue  = 5<<3 | wire.Delimited
	mapValue    = 6<<3 | wire.Delimited
	bytesValue  = 7<<3 | wire.Delimited
)

// An attributeReader reads attributes as text, into memory that it reuses.
type attributeReader struct {
	list  []labelset.Label
	texts []byte // of the values that are not strings
}

func (r *attributeReader) reset() { clear(r.list[:cap(r.list)]) }

// read returns the attributes that a message has under a tag. They are valid until the next call.
func (r *attributeReader) read(message []byte, tag uint64) ([]labelset.Label, error) {
	r.list, r.texts = r.list[:0], r.texts[:0]
	f := wire.Fields{Rest: message}
	for f.Next() {
		if f.Tag != tag {
			continue
		}
		if len(r.list) == maxAttributes {
			return nil, errTooManyAttributes
		}
		name, value, err := cutKeyValue(f.Bytes)
		if err == nil {
			value, err = r.text(value)
		}
		r.list = append(r.list, labelset.Label{Name: name, Value: value})
		f.Check(err)
	}
	return r.list, f.Err
}

// keep returns what has been appended to r.texts.
func (r *attributeReader) keep(grown []byte) (text []byte) {
	text, r.texts = slices.Clip(grown[len(r.texts):]), grown
	return text
}

func cutKeyValue(b []byte) (key, value []byte, _ error) {
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch f.Tag {
		case 1<<3 | wire.Delimited:
			key = f.Bytes
		case 2<<3 | wire.Delimited:
			value = f.Bytes
		default:
			f.Skip(2)
		}
	}
	return key, value, f.Err
}

// chosen returns the field that an AnyValue has set, or one with the tag 0.
func chosen(anyValue []byte) (last wire.Fields, _ error) {
	f := wire.Fields{Rest: anyValue}
	for f.Next() {
		switch f.Tag {
		case stringValue, boolValue, intValue, doubleValue, arrayValue, mapValue, bytesValue:
			last = f
		default:
			f.Skip(7)
		}
	}
	return last, f.Err
}

// text returns an AnyValue as OpenTelemetry specifies for protocols that have only strings.
func (r *attributeReader) text(anyValue []byte) ([]byte, error) {
	f, err := chosen(anyValue)
	switch {
	case err != nil || f.Tag == 0:
		return nil, err
	case f.Tag == stringValue:
		return f.Bytes, nil
	case f.Tag == intValue:
		return r.keep(strconv.AppendInt(r.texts, int64(f.Number), 10)), nil
	case f.Tag == bytesValue:
		return r.keep(base64.StdEncoding.AppendEncode(r.texts, f.Bytes)), nil
	case len(anyValue) > labelset.MaxBytes:
		return nil, errValueTooLarge
	}
	v, err := valueOf(anyValue, maxDepth)
	if err != nil {
		return nil, err
	}
	if word, ok := v.(string); ok {
		return []byte(word), nil
	}
	grown := bytes.NewBuffer(r.texts)
	encoder := json.NewEncoder(grown)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(v)
	return r.keep(bytes.TrimSuffix(grown.Bytes(), []byte("\n"))), err
}

// valueOf returns an AnyValue in the form that encoding/json takes.
func valueOf(anyValue []byte, depth int) (any, error) {
	f, err := chosen(anyValue)
	switch {
	case err != nil || f.Tag == 0:
		return nil, err
	case f.Tag == stringValue:
		return string(f.Bytes), nil
	case f.Tag == boolValue:
		return f.Number != 0, nil
	case f.Tag == intValue:
		return int64(f.Number), nil
	case f.Tag == doubleValue:
		return floatOf(f.Float()), nil
	case f.Tag == bytesValue:
		return f.Bytes, nil
	case depth == 0:
		return nil, errValueTooLarge
	}
	isMap, elements, members := f.Tag == mapValue, []any{}, map[string]any{}
	for f = (wire.Fields{Rest: f.Bytes}); f.Next(); {
		if f.Tag != 1<<3|wire.Delimited {
			f.Skip(1)
			continue
		}
		key, inner := []byte(nil), f.Bytes
		if isMap {
			key, inner, err = cutKeyValue(inner)
			f.Check(err)
		}
		v, err := valueOf(inner, depth-1)
		elements, members[string(key)] = append(elements, v), v
		f.Check(err)
	}
	if isMap {
		return members, f.Err
	}
	return elements, f.Err
}

// floatOf spells out the numbers that JSON lacks.
func floatOf(v float64) any {
	switch {
	case math.IsNaN(v):
		return "NaN"
	case math.IsInf(v, 1):
		return "Infinity"
	case math.IsInf(v, -1):
		return "-Infinity"
	}
	return v
}

func find(list []labelset.Label, name string) (value []byte, ok bool) {
	for _, l := range list {
		if string(l.Name) == name {
			return l.Value, true
		}
	}
	return nil, false
}

func without(list []labelset.Label, name string) []labelset.Label {
	return slices.DeleteFunc(list, func(l labelset.Label) bool { return string(l.Name) == name })
}
