//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"google.golang.org/protobuf/encoding/protowire"
)

// These build messages by field number, since generated code would not write some of them.

func field(n protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, n, protowire.BytesType), slices.Concat(parts...))
}

func number(n protowire.Number, v int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, n, protowire.VarintType), uint64(v))
}

func fixed(n protowire.Number, v uint64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, n, protowire.Fixed64Type), v)
}

// paddingOf returns a field that no message knows.
func paddingOf(n int) []byte { return field(15, make([]byte, n)) }

func xs(n int) string { return strings.Repeat("x", n) }

func listOf(n int, separator, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func compressed(encoding string, r limitRequest) limitRequest {
	var body bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "gzip":
		w = gzip.NewWriter(&body)
	case "deflate":
		w = zlib.NewWriter(&body)
	default:
		w, _ = zstd.NewWriter(&body) // it fails only for bad options, as the others do only for a bad writer
	}
	_, _ = w.Write(r.body)
	_ = w.Close()
	return limitRequest{r.line, body.Bytes(), append(r.headers, "Content-Encoding: "+encoding)}
}

var sampleV1 = field(2, number(2, 1000))

// seriesV1 has a name and so many more labels.
func seriesV1(labels int, value string, samples []byte) []byte {
	series := field(1, field(1, []byte("__name__")), field(2, []byte("m")))
	for i := range labels {
		series = append(series, field(1, field(1, fmt.Append(nil, "l", i)), field(2, []byte(value)))...)
	}
	return field(1, series, samples)
}

func histogramV1(buckets int) []byte {
	return field(4, number(1, 0), field(11, number(2, buckets)), field(12, make([]byte, buckets)), number(15, 1000))
}

// sharedLabelV2 has n series with the same long label. A faulty one then has another label twice.
func sharedLabelV2(n, length int, faulty bool) (message []byte) {
	symbols := []string{"", "__name__", "m", "a", xs(length), "id"}
	for i := range n {
		symbols = append(symbols, strconv.Itoa(i))
	}
	for _, symbol := range symbols {
		message = append(message, field(4, []byte(symbol))...)
	}
	for i := range n {
		refs := protowire.AppendVarint([]byte{1, 2, 3, 4, 5}, uint64(6+i))
		if faulty {
			refs = append(refs, 5, 2)
		}
		message = append(message, field(5, field(1, refs), sampleV1)...)
	}
	return message
}

func keyValue(n protowire.Number, key, value string) []byte {
	return field(n, field(1, []byte(key)), field(2, field(1, []byte(value))))
}

func attributes(n protowire.Number, count int, value string) (list []byte) {
	for i := range count {
		list = append(list, keyValue(n, fmt.Sprint("l", i), value)...)
	}
	return list
}

func exportOf(resource, data []byte) []byte {
	return field(1, field(1, resource), field(2, field(2, field(1, []byte("m")), data)))
}

func gaugeOf(points []byte) []byte { return field(5, points) }

func pointOf(attributes []byte) []byte {
	return field(1, fixed(3, 1_700_000_000e9), fixed(6, 1), attributes)
}

func numberedPoints(n int) (points []byte) {
	for i := range n {
		points = append(points, pointOf(keyValue(7, "id", strconv.Itoa(i)))...)
	}
	return points
}

func exponentialOf(buckets int) []byte {
	point := field(1, fixed(3, 1_700_000_000e9), fixed(4, uint64(buckets)), field(8, field(2, bytes.Repeat([]byte{1}, buckets))))
	return field(10, point, number(2, 2))
}
