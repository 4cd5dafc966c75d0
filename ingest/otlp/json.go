package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	jsoniter "github.com/json-iterator/go"
	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/halitedb/halite/ingest"
)

// maxJSONDepth leaves room for attributes that are nested to their own limit.
const maxJSONDepth = 10 + 3*maxDepth

// A jsonMessage holds a message's fields, under both of the names that each may have.
type jsonMessage map[string]*jsonField

type jsonField struct {
	name     string
	number   protowire.Number
	kind     protoreflect.Kind
	repeated bool
	message  jsonMessage
	enum     protoreflect.EnumDescriptor
}

// requestSchema is that of MetricsData, which has the same fields as a request.
var requestSchema = sync.OnceValue(func() jsonMessage {
	return describe(new(metricspb.MetricsData).ProtoReflect().Descriptor(), map[protoreflect.FullName]jsonMessage{})
})

func describe(descriptor protoreflect.MessageDescriptor, described map[protoreflect.FullName]jsonMessage) jsonMessage {
	if m, ok := described[descriptor.FullName()]; ok {
		return m
	}
	m := jsonMessage{}
	described[descriptor.FullName()] = m
	for i := range descriptor.Fields().Len() {
		d := descriptor.Fields().Get(i)
		f := &jsonField{name: d.JSONName(), number: d.Number(), kind: d.Kind(), repeated: d.IsList(), enum: d.Enum()}
		if d.Message() != nil {
			f.message = describe(d.Message(), described)
		}
		m[d.JSONName()], m[string(d.Name())] = f, f
	}
	return m
}

// A transcoder rewrites OTLP's JSON as protobuf, in one pass and without building
// a tree. That JSON is not quite protojson's: its ids are in hexadecimal.
type transcoder struct {
	in    *jsoniter.Iterator
	out   []byte
	depth int
}

// transcode appends to dst the protobuf form of one request, or of several in a row.
func transcode(dst, text []byte) ([]byte, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	t := transcoder{in: jsoniter.ParseBytes(jsoniter.ConfigDefault, text), out: dst}
	for {
		if err := t.message(requestSchema()); errors.Is(err, ingest.ErrTooLarge) {
			return dst, ingest.ErrTooLarge
		} else if err != nil {
			return dst, fmt.Errorf("the body is not OTLP in JSON: %w", err)
		}
		if t.in.WhatIsNext(); errors.Is(t.in.Error, io.EOF) {
			return t.out, nil
		}
	}
}

func (t *transcoder) message(m jsonMessage) (err error) {
	if t.in.WhatIsNext() != jsoniter.ObjectValue {
		return errors.New("expected an object")
	}
	if t.depth++; t.depth > maxJSONDepth {
		return errValueTooLarge
	}
	t.in.ReadObjectCB(func(in *jsoniter.Iterator, name string) bool {
		if f := m[name]; f == nil || in.WhatIsNext() == jsoniter.NilValue {
			in.Skip()
		} else if err = t.field(f); err != nil {
			err = fmt.Errorf("%s: %w", f.name, err)
		}
		return err == nil && in.Error == nil
	})
	t.depth--
	return t.check(err)
}

func (t *transcoder) check(err error) error {
	switch {
	case err != nil:
		return err
	case errors.Is(t.in.Error, io.EOF):
		return io.ErrUnexpectedEOF
	case len(t.out) > ingest.MaxBodyBytes:
		return ingest.ErrTooLarge
	}
	return t.in.Error
}

func (t *transcoder) field(f *jsonField) (err error) {
	if !f.repeated {
		return t.value(f)
	}
	if t.in.WhatIsNext() != jsoniter.ArrayValue {
		return errors.New("expected an array")
	}
	t.in.ReadArrayCB(func(*jsoniter.Iterator) bool {
		err = t.check(t.value(f))
		return err == nil
	})
	return t.check(err)
}

func (t *transcoder) value(f *jsonField) error {
	if f.kind == protoreflect.MessageKind {
		t.out = append(protowire.AppendTag(t.out, f.number, protowire.BytesType), 0)
		from := len(t.out)
		err := t.message(f.message)
		var length [binary.MaxVarintLen64]byte
		t.out = slices.Replace(t.out, from-1, from, binary.AppendUvarint(length[:0], uint64(len(t.out)-from))...)
		return err
	}
	var text string
	switch next := t.in.WhatIsNext(); {
	case next == jsoniter.StringValue:
		text = t.in.ReadString()
	case next == jsoniter.NumberValue && f.kind != protoreflect.BytesKind:
		text = string(t.in.ReadNumber())
	case next == jsoniter.BoolValue && f.kind == protoreflect.BoolKind:
		text = strconv.FormatBool(t.in.ReadBool())
	default:
		return fmt.Errorf("expected a value of type %s", f.kind)
	}
	var err error
	if t.out, err = appendScalar(t.out, f, text); err != nil {
		return fmt.Errorf("%.50q is not a valid %s", text, f.kind)
	}
	return nil
}

func appendScalar(dst []byte, f *jsonField, text string) (_ []byte, err error) {
	var number uint64
	switch f.kind {
	case protoreflect.StringKind:
		return protowire.AppendString(protowire.AppendTag(dst, f.number, protowire.BytesType), text), nil
	case protoreflect.BytesKind:
		b, err := parseBytes(f.name, text)
		return protowire.AppendBytes(protowire.AppendTag(dst, f.number, protowire.BytesType), b), err
	case protoreflect.DoubleKind:
		v, err := strconv.ParseFloat(text, 64)
		return protowire.AppendFixed64(protowire.AppendTag(dst, f.number, protowire.Fixed64Type), math.Float64bits(v)), err
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		number, err = parseInteger(text, f.kind == protoreflect.Sfixed64Kind, 64)
		return protowire.AppendFixed64(protowire.AppendTag(dst, f.number, protowire.Fixed64Type), number), err
	case protoreflect.BoolKind:
		var v bool
		v, err = strconv.ParseBool(text)
		number = protowire.EncodeBool(v)
	case protoreflect.Sint32Kind:
		number, err = parseInteger(text, true, 32)
		number = protowire.EncodeZigZag(int64(number))
	case protoreflect.EnumKind:
		if named := f.enum.Values().ByName(protoreflect.Name(text)); named != nil {
			number = uint64(named.Number())
		} else {
			number, err = parseInteger(text, true, 32)
		}
	default:
		number, err = parseInteger(text, f.kind != protoreflect.Uint64Kind && f.kind != protoreflect.Uint32Kind, 64)
	}
	return protowire.AppendVarint(protowire.AppendTag(dst, f.number, protowire.VarintType), number), err
}

// parseInteger also takes a whole number with a fraction or an exponent, as JavaScript may write it.
func parseInteger(text string, signed bool, bits int) (uint64, error) {
	if strings.ContainsAny(text, ".eE") {
		if v, err := strconv.ParseFloat(text, 64); err == nil {
			text = strconv.FormatFloat(v, 'f', -1, 64)
		}
	}
	if signed {
		v, err := strconv.ParseInt(text, 10, bits)
		return uint64(v), err
	}
	return strconv.ParseUint(text, 10, bits)
}

func parseBytes(field, text string) ([]byte, error) {
	if field == "traceId" || field == "spanId" {
		if id, err := hex.DecodeString(text); err == nil {
			return id, nil
		}
	}
	if text = strings.TrimRight(text, "="); strings.ContainsAny(text, "-_") {
		return base64.RawURLEncoding.DecodeString(text)
	}
	return base64.RawStdEncoding.DecodeString(text)
}
