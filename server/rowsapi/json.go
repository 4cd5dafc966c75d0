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
	"github.com/halitedb/halite/query/rows"
	"github.com/halitedb/halite/tsdb/sample"
)

// A rowWriter writes JSON that protojson reads back as the same rows, many times
// faster than it would, and with times as numbers, not strings.
type rowWriter struct {
	text  []byte
	times map[*int64][]byte // the text of each column, which rows may share
	err   error
}

// appendRows appends rows with commas between them.
func appendRows(dst []byte, list []rows.Row) ([]byte, error) {
	w := rowWriter{text: dst, times: map[*int64][]byte{}}
	for i := range list {
		if i > 0 {
			w.raw(",")
		}
		w.row(&list[i])
	}
	return w.text, w.err
}

func (w *rowWriter) raw(text string) { w.text = append(w.text, text...) }

func (w *rowWriter) number(name string, n int64) {
	w.text = promjson.AppendInt(append(w.text, name...), n)
}

func (w *rowWriter) row(r *rows.Row) {
	w.raw(`{"key":"` + r.Key.String() + `","family":"` + rowsv1.Family_name[int32(r.Family)])
	w.number(`","region":`, int64(r.Region))
	w.number(`,"baseTime":`, r.Key.Day.Start())
	w.number(`,"size":`, int64(r.Size))
	w.text = promjson.AppendLabelSet(append(w.text, `,"labels":`...), r.Labels)
	w.cells(`,"cells":{"times":`, &r.Cells, r.Family)
	w.cells(`,"overwritten":{"times":`, &r.Overwritten, r.Family)
	w.raw("}")
}

func (w *rowWriter) cells(opening string, column *sample.Column, family sample.Family) {
	c, err := encodeCells(column, family)
	if w.err = errors.Join(w.err, err); c == nil {
		return
	}
	w.raw(opening)
	if known, from := w.times[&c.Times[0]], len(w.text); known != nil {
		w.text = append(w.text, known...)
	} else {
		w.text = appendList(w.text, "", c.Times, promjson.AppendInt)
		w.times[&c.Times[0]] = w.text[from:]
	}
	w.text = appendList(w.text, `,"values":`, c.Values, appendValue)
	w.text = appendList(w.text, `,"kinds":`, c.Kinds, appendKind)
	w.text = appendList(w.text, `,"ints":`, c.Ints, appendExactInt)
	w.text = appendList(w.text, `,"starts":`, c.Starts, promjson.AppendInt)
	writeMessages(w, `,"histograms":`, c.Histograms)
	writeMessages(w, `,"exemplars":`, c.Exemplars)
	if len(c.Texts) > 0 {
		texts, err := json.Marshal(c.Texts)
		w.text, w.err = append(append(w.text, `,"texts":`...), texts...), errors.Join(w.err, err)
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
