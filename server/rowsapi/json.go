package rowsapi

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/query/promapi/promjson"
)

// A rowWriter writes JSON that protojson reads back as the same rows, many times
// faster than it would, and with times as numbers, not strings.
type rowWriter struct {
	text  []byte
	times [][2]int // where in text each row's times are
	err   error
}

// appendRows appends rows with commas between them.
func appendRows(dst []byte, rows []*rowsv1.Row) ([]byte, error) {
	w := rowWriter{text: dst, times: make([][2]int, len(rows))}
	for i, r := range rows {
		if i > 0 {
			w.raw(",")
		}
		w.row(r, &w.times[i])
	}
	return w.text, w.err
}

func (w *rowWriter) raw(text string) { w.text = append(w.text, text...) }

func (w *rowWriter) number(name string, n int64) {
	w.text = promjson.AppendInt(append(w.text, name...), n)
}

func (w *rowWriter) encoded(text []byte, err error) {
	w.text, w.err = append(w.text, text...), errors.Join(w.err, err)
}

func (w *rowWriter) row(r *rowsv1.Row, times *[2]int) {
	w.raw(`{"key":"` + r.Key + `","family":"` + r.Family.String())
	w.number(`","region":`, int64(r.Region))
	w.number(`,"baseTime":`, r.BaseTime)
	w.number(`,"size":`, int64(r.Size))
	w.raw(`,"labels":`)
	w.encoded(json.Marshal(r.Labels))
	if r.Cells != nil {
		w.raw(`,"cells":{"times":`)
		if r.TimesOf > 0 {
			same := w.times[r.TimesOf-1]
			w.text = append(w.text, w.text[same[0]:same[1]]...)
		} else {
			times[0] = len(w.text)
			w.text = appendList(w.text, "", r.Cells.Times, promjson.AppendInt)
			times[1] = len(w.text)
		}
		w.otherColumns(r.Cells)
	}
	if r.Overwritten != nil {
		w.text = appendList(w.text, `,"overwritten":{"times":`, r.Overwritten.Times, promjson.AppendInt)
		w.otherColumns(r.Overwritten)
	}
	w.raw("}")
}

func (w *rowWriter) otherColumns(c *rowsv1.Cells) {
	w.text = appendList(w.text, `,"values":`, c.Values, appendValue)
	w.text = appendList(w.text, `,"kinds":`, c.Kinds, appendKind)
	w.text = appendList(w.text, `,"ints":`, c.Ints, appendExactInt)
	w.text = appendList(w.text, `,"starts":`, c.Starts, promjson.AppendInt)
	writeMessages(w, `,"histograms":`, c.Histograms)
	writeMessages(w, `,"exemplars":`, c.Exemplars)
	if len(c.Texts) > 0 {
		w.raw(`,"texts":`)
		w.encoded(json.Marshal(c.Texts))
	}
	w.raw("}")
}

func writeMessages[M proto.Message](w *rowWriter, name string, messages []M) {
	w.text = appendList(w.text, name, messages, func(dst []byte, m M) []byte {
		dst, err := protojson.MarshalOptions{}.MarshalAppend(dst, m)
		w.err = errors.Join(w.err, err)
		return dst
	})
}

// appendList appends nothing for an empty list.
func appendList[T any](dst []byte, name string, list []T, appendOne func([]byte, T) []byte) []byte {
	if len(list) == 0 {
		return dst
	}
	dst = append(append(dst, name...), '[')
	for _, element := range list {
		dst = append(appendOne(dst, element), ',')
	}
	dst[len(dst)-1] = ']'
	return dst
}

func appendValue(dst []byte, v float64) []byte {
	switch {
	case math.Abs(v) <= math.MaxFloat64:
		return promjson.AppendFloat(dst, v)
	case v > 0:
		return append(dst, `"Infinity"`...)
	case v < 0:
		return append(dst, `"-Infinity"`...)
	}
	return append(dst, `"NaN"`...)
}

func appendKind(dst []byte, k rowsv1.Kind) []byte {
	return append(append(append(dst, '"'), rowsv1.Kind_name[int32(k)]...), '"')
}

// appendExactInt writes a string, as JavaScript would round a number.
func appendExactInt(dst []byte, n int64) []byte {
	return append(strconv.AppendInt(append(dst, '"'), n, 10), '"')
}
