package opentsdb

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/ingest/jsonscan"
)

var nonFinite = regexp.MustCompile(`NaN|INF|Infinity`)

// FuzzPut holds the scanner against encoding/json.
func FuzzPut(f *testing.F) {
	f.Add(`[{"metric":"m","timestamp":1700006400,"value":-4.2e1,"tags":{"host":"a","dc":"x\u0079"}}, null,{"value":NaN}]`)
	f.Add(`{ "tags" : {"a":"b" , "c":1}, "x":[[],{}], "metric":"\"", "value":"7", "timestamp":"1.5" }`)
	f.Fuzz(func(t *testing.T, text string) {
		var b batch
		b.reset([]byte(text), true)
		err := b.decodeJSON()
		body := bytes.TrimLeft(bytes.TrimPrefix(b.text, byteOrderMark), " \t\r\n")
		if nonFinite.Match(body) || !utf8.Valid(body) || bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > jsonscan.MaxDepth {
			return
		}
		require.Equal(t, json.Valid(body) && (body[0] == '{' || body[0] == '['), err == nil, err)
		for i := 0; i < len(b.points) && err == nil; i++ {
			var fields map[string]json.RawMessage
			require.NoError(t, json.Unmarshal(b.textOf(b.points[i]), &fields))
			var tags map[string]string
			if set, err := b.AppendSet(nil, i); err == nil && json.Unmarshal(fields["tags"], &tags) == nil {
				got := set.Labels().Map()
				delete(got, "__name__")
				require.Equal(t, tags, got)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	const points = 1000
	var lines [][]byte
	body := []byte("[")
	for i := range points {
		lines = append(lines, fmt.Appendf(nil, "node_cpu_seconds_total 1700006400 %d.25 cluster=prod-1 cpu=%d host=host-0042 mode=idle rack=rack-005\n", 7919*i, i))
		body = fmt.Appendf(body, `{"metric":"node_cpu_seconds_total","timestamp":1700006400,"value":%d.25,`+
			`"tags":{"cluster":"prod-1","cpu":"%d","host":"host-0042","mode":"idle","rack":"rack-005"}},`, 7919*i, i)
	}
	body[len(body)-1] = ']'
	b.Run("lines", func(b *testing.B) {
		var line Line
		for b.Loop() {
			for _, text := range lines {
				if line.Parse(text) != nil {
					b.Fatal()
				}
				line.Key()
			}
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*points), "ns/point")
	})
	b.Run("json", func(b *testing.B) {
		var batch batch
		for b.Loop() {
			batch.reset(body, true)
			require.NoError(b, batch.decodeJSON())
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*points), "ns/point")
	})
}
