package jsonl

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/prometheus/prometheus/model/value"

	"github.com/halitedb/halite/query/promapi/promjson"
)

const nanPrefix = "NaN:0x"

// AppendFloat appends v with all its bits. Where JSON has no number, the
// spellings are those of VictoriaMetrics, as far as that has any.
func AppendFloat(dst []byte, v float64) []byte {
	switch bits := math.Float64bits(v); {
	case math.Abs(v) <= math.MaxFloat64:
		return promjson.AppendFloat(dst, v)
	case v > 0:
		return append(dst, `"Infinity"`...)
	case v < 0:
		return append(dst, `"-Infinity"`...)
	case bits == value.StaleNaN:
		return append(dst, "null"...)
	case bits == value.NormalNaN:
		return append(dst, `"NaN"`...)
	default:
		return append(strconv.AppendUint(append(dst, `"`+nanPrefix...), bits, 16), '"')
	}
}

// A Float is a float64 that keeps all its bits in JSON.
type Float float64

// MarshalJSON implements json.Marshaler.
func (f Float) MarshalJSON() ([]byte, error) { return AppendFloat(nil, float64(f)), nil }

// UnmarshalJSON implements json.Unmarshaler. It also takes a number in quotes.
func (f *Float) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		*f = Float(math.Float64frombits(value.StaleNaN))
		return nil
	}
	word := bytes.Trim(text, `"`)
	v, err := strconv.ParseFloat(string(word), 64)
	if hex, ok := bytes.CutPrefix(word, []byte(nanPrefix)); ok {
		if bits, hexErr := strconv.ParseUint(string(hex), 16, 64); hexErr == nil && math.IsNaN(math.Float64frombits(bits)) {
			v, err = math.Float64frombits(bits), nil
		}
	}
	if err != nil {
		return fmt.Errorf("the value %.40s is not a number", text)
	}
	*f = Float(v)
	return nil
}
