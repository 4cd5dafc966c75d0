package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	metricspb "go.opentelemetry.io/proto/otlp/metrics/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/ingest/decimal"
	"github.com/halitedb/halite/ingest/jsonscan"
)

// maxJSONDepth leaves room for attributes that are nested to their own limit.
const maxJSONDepth = 10 + 3*maxDepth

type jsonMessage struct{ fields []jsonField }

// field finds one by either of its names. There are too few for a map to be faster.
func (m *jsonMessage) field(name []byte) *jsonField {
	for i := range m.fields {
		if f := &m.fields[i]; f.name == string(name) || f.alias == string(name) {
			return f
		}
	}
	return nil
}

type jsonField struct {
	name     string
	alias    string
	number   protowire.Number
	kind     protoreflect.Kind
	repeated bool
	message  *jsonMessage
	enum     protoreflect.EnumDescriptor
}

// requestSchema is that of MetricsData, which has the same fields as a request.
var requestSchema = sync.OnceValue(func() *jsonMessage {
	return describe(new(metricspb.MetricsData).ProtoReflect().Descriptor(), map[protoreflect.FullName]*jsonMessage{})
})

func describe(descriptor protoreflect.MessageDescriptor, described map[protoreflect.FullName]*jsonMessage) *jsonMessage {
	if m, ok := described[descriptor.FullName()]; ok {
		return m
	}
	m := new(jsonMessage)
	described[descriptor.FullName()] = m
	for i := range descriptor.Fields().Len() {
		d := descriptor.Fields().Get(i)
		f := jsonField{name: d.JSONName(), alias: string(d.Name()), number: d.Number(), kind: d.Kind(), repeated: d.IsList(), enum: d.Enum()}
		if d.Message() != nil {
			f.message = describe(d.Message(), described)
		}
		m.fields = append(m.fields, f)
	}
	return m
}

// A transcoder rewrites OTLP's JSON as protobuf, in one pass and without building
// a tree. That JSON is not quite protojson's: its ids are in hexadecimal.
type transcoder struct {
	in    jsonscan.Scanner
	out   []byte
	depth int
}

// transcode appends to dst the protobuf form of one request, or of several in a row.
func transcode(dst, text []byte) ([]byte, error) {
	t := transcoder{in: jsonscan.Scanner{Text: bytes.TrimPrefix(text, []byte("\uFEFF"))}, out: dst}
	for {
		if err := t.message(requestSchema()); errors.Is(err, ingest.ErrTooLarge) {
			return dst, ingest.ErrTooLarge
		} else if err != nil {
			return dst, fmt.Errorf("the body is not OTLP in JSON: %w", err)
		}
		if t.in.Ended() {
			return t.out, nil
		}
	}
}

func (t *transcoder) message(m *jsonMessage) error {
	if t.depth++; t.depth > maxJSONDepth {
		return errValueTooLarge
	}
	for more := t.in.Enter(jsonscan.Object); more; more = t.in.More(jsonscan.Object) {
		if f := m.field(t.in.Key()); f == nil || t.in.Peek() == 'n' {
			t.in.Value()
		} else if err := t.field(f); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	t.depth--
	return t.in.Err
}

func (t *transcoder) field(f *jsonField) error {
	if !f.repeated {
		return t.value(f)
	}
	for more := t.in.Enter(jsonscan.Array); more; more = t.in.More(jsonscan.Array) {
		if err := t.value(f); err != nil {
			return err
		}
		if len(t.out) > ingest.MaxBodyBytes { // an element may be longer than its JSON
			return ingest.ErrTooLarge
		}
	}
	return t.in.Err
}

func (t *transcoder) value(f *jsonField) (err error) {
	if f.message != nil {
		t.out = append(protowire.AppendTag(t.out, f.number, protowire.BytesType), 0)
		from := len(t.out)
		err = t.message(f.message)
		if size := len(t.out) - from; size < 0x80 {
			t.out[from-1] = byte(size)
		} else {
			var length [binary.MaxVarintLen64]byte
			t.out = slices.Replace(t.out, from-1, from, binary.AppendUvarint(length[:0], uint64(size))...)
		}
		return err
	}
	first := t.in.Peek()
	text, isBool := t.in.Scalar(), first == 't' || first == 'f'
	switch {
	case t.in.Err != nil:
		return t.in.Err
	case first == 'n', isBool && f.kind != protoreflect.BoolKind, first != '"' && f.kind == protoreflect.BytesKind:
		return fmt.Errorf("expected a value of type %s", f.kind)
	}
	if t.out, err = appendScalar(t.out, f, text); err != nil {
		return fmt.Errorf("%.50q is not a valid %s", text, f.kind)
	}
	return nil
}

func appendScalar(dst []byte, f *jsonField, text []byte) (_ []byte, err error) {
	var number uint64
	switch f.kind {
	case protoreflect.StringKind:
		return protowire.AppendBytes(protowire.AppendTag(dst, f.number, protowire.BytesType), text), nil
	case protoreflect.BytesKind:
		b, err := parseBytes(f.name, string(text))
		return protowire.AppendBytes(protowire.AppendTag(dst, f.number, protowire.BytesType), b), err
	case protoreflect.DoubleKind:
		v, isDecimal := decimal.Float(text)
		if !isDecimal {
			v, err = strconv.ParseFloat(string(text), 64)
		}
		return protowire.AppendFixed64(protowire.AppendTag(dst, f.number, protowire.Fixed64Type), math.Float64bits(v)), err
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		number, err = parseInteger(text, f.kind == protoreflect.Sfixed64Kind, 64)
		return protowire.AppendFixed64(protowire.AppendTag(dst, f.number, protowire.Fixed64Type), number), err
	case protoreflect.BoolKind:
		var v bool
		v, err = strconv.ParseBool(string(text))
		number = protowire.EncodeBool(v)
	case protoreflect.Sint32Kind:
		number, err = parseInteger(text, true, 32)
		number = protowire.EncodeZigZag(int64(number))
	case protoreflect.EnumKind:
		if number, err = parseInteger(text, true, 32); err != nil {
			if named := f.enum.Values().ByName(protoreflect.Name(text)); named != nil {
				number, err = uint64(named.Number()), nil
			}
		}
	default:
		number, err = parseInteger(text, f.kind != protoreflect.Uint64Kind && f.kind != protoreflect.Uint32Kind, 64)
	}
	return protowire.AppendVarint(protowire.AppendTag(dst, f.number, protowire.VarintType), number), err
}

// parseInteger also takes a whole number with a fraction or an exponent, as JavaScript may write it.
func parseInteger(spelled []byte, signed bool, bits int) (uint64, error) {
	if v, ok := decimal.Int(spelled); ok && v>>(bits-1) == 0 {
		return uint64(v), nil
	}
	text := string(spelled)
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
