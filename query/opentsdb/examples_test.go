package opentsdb_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestWorkedExamples has one case for each of OpenTSDB's rules, worked out from its description.
func TestWorkedExamples(t *testing.T) {
	for i, example := range []func(d tsd){
		1: func(d tsd) { d.put("m", seriesP...).gives("sum:m", "0:10 10:112 20:165 30:210 40:4") },
		2: func(d tsd) {
			d.put("m", "host=a 0:10.0 20:15.0 40:4.0", "host=b 10:100.0 30:200.0").gives("sum:m", "0:10.0 10:112.5 20:165.0 30:209.5 40:4.0")
		},
		3: func(d tsd) {
			d.put("m", seriesP[0], "host=b 10:100 30:200.0").gives("sum:m", "0:10 10:112.5 20:165.0 30:209.5 40:4")
		},
		4: func(d tsd) {
			d.put("m", seriesP...).gives("avg:m", "0:10 10:56 20:82 30:105 40:4")
			d.gives("min:m", "0:10 10:12 20:15 30:10 40:4")
			d.gives("count:m", "0:1 10:2 20:2 30:2 40:1")
		},
		5: func(d tsd) {
			d.put("m", seriesP...).gives("pfsum:m", "0:10 10:110 20:115 30:215 40:4")
			for _, name := range []string{"zimsum", "mimmin", "mimmax"} {
				d.gives(name+":m", "0:10 10:100 20:15 30:200 40:4")
			}
		},
		6: func(d tsd) {
			d.put("m", seriesP...).within(15, 25, "sum:m", "20:165")
			d.isJSON(d.query("sum:m", 100, 200), `[{"metric":"m","tags":{},"aggregateTags":["host"],"dps":{}}]`)
			d.isJSON(d.query("sum:m", 3600, 3700), `[]`)
		},
		7: func(d tsd) {
			d.put("m", "host=a -10:0 10:20", "host=b 0:5").within(-10, 60, "sum:m", "-10:0 0:15 10:20")
			d.within(0, 60, "sum:m", "0:5 10:20")
		},
		8: func(d tsd) {
			d.put("m", seriesS...).put("f", "host=a 0:1.0", "host=b 0:2.0", "host=c 0:4.0", "host=d 0:9.0")
			for m, want := range map[string]string{
				"median:m": "4", "dev:m": "3", "p50:m": "3", "p75:m": "7", "ep75r3:m": "4", "ep75r7:m": "5", "mult:m": "72", "squareSum:m": "102",
				"dev:f": "3.082207001484488", "p75:f": "7.75",
				"ep75r7:f": "5.25", // OpenTSDB forgets the method for floats, and gives 7.75
			} {
				d.gives(m, "0:"+want)
			}
		},
		9: func(d tsd) {
			d.put("m", seriesQ).gives("sum:1m-avg:m", "0:1.5 60:5.0 180:9.0")
			d.gives("sum:1m-count:m", "0:2.0 60:2.0 180:1.0")
		},
		10: func(d tsd) { d.put("m", seriesQ).within(10, 66, "sum:1m-sum:m", "60:10.0") },
		11: func(d tsd) {
			d.put("m", seriesQ).within(0, 240, "sum:1m-sum-zero:m", "0:3.0 60:10.0 120:0.0 180:9.0 240:0.0")
			d.within(0, 240, "sum:1m-sum-null:m", "0:3.0 60:10.0 120:null 180:9.0 240:null")
			d.within(0, 240, "sum:1m-sum-nan:m", `0:3.0 60:10.0 120:"NaN" 180:9.0 240:"NaN"`)
		},
		12: func(d tsd) {
			d.put("m", seriesQ, "host=b 130:100").within(0, 180, "sum:1m-sum:m", "0:3.0 60:10.0 120:109.5 180:9.0")
			d.within(0, 180, "sum:1m-sum-null:m", "0:3.0 60:10.0 120:100.0 180:9.0")
			d.within(0, 180, "avg:1m-sum-zero:m", "0:1.5 60:5.0 120:50.0 180:4.5")
		},
		13: func(d tsd) { d.put("m", seriesQ).within(25, 190, "sum:0all-sum:m", "25:12.0") },
		14: func(d tsd) {
			d.put("m", "host=a 0:1 310:2").within(0, 600, "sum:7m-sum:m", "300:2.0")
			d.within(0, 600, "sum:7mc-sum:m", "0:3.0")
		},
		15: func(d tsd) {
			d.put("m", "host=a 3600:1 14400:2 21600:4")
			for downsample, want := range map[string]string{"1dc-sum": "-68400:3.0 18000:4.0", "1d-sum": "0:7.0"} {
				require.Equal(d.T, want, pointsOf(d.T, d.post("/api/query", fmt.Sprintf(
					`{"start":%d,"end":%d,"timezone":"America/New_York","queries":[{"aggregator":"sum","metric":"m","downsample":%q}]}`,
					epoch-68400, epoch+86400, downsample))))
			}
		},
		16: func(d tsd) {
			d.put("m", seriesR).gives("sum:rate:m", "10:6.0 20:-12.0 30:5.0")
			d.within(10, 30, "sum:rate:m", "10:6.0 20:-12.0 30:5.0")
		},
		17: func(d tsd) {
			d.put("m", seriesR).gives("sum:rate{counter,200}:m", "10:6.0 20:8.0 30:5.0")
			d.gives("sum:rate{counter,200,5}:m", "10:6.0 20:0.0 30:5.0")
			d.gives("sum:rate{dropcounter}:m", "10:6.0 30:5.0")
			d.gives("sum:rate{counter}:m", "10:6.0 20:922337203685477600.0 30:5.0")
		},
		18: func(d tsd) {
			d.put("m", seriesQ).gives("sum:rate:1m-avg:m", fmt.Sprint("60:", 3.5/60, " 180:", 4.0/120))
		},
		19: func(d tsd) {
			d.put("m", "host=a 0:0 10:10 20:30 30:60", "host=b 5:0 15:100 25:300").gives("sum:rate:m", "10:1.0 15:11.0 20:12.0 25:22.0 30:3.0")
			d.gives("zimsum:rate:m", "10:1.0 15:11.0 20:12.0 25:22.0 30:3.0")
			d.within(10, 10, "avg:rate:m", "10:1.0") // OpenTSDB counts b before its first rate, and gives 0.5
		},
		20: func(d tsd) {
			d.put("m", seriesS...).isJSON(d.query("sum:m{dc=*}", 0, 300), `[
				{"metric":"m","tags":{"dc":"x"},"aggregateTags":["host"],"dps":{"1700006400":3}},
				{"metric":"m","tags":{"dc":"y","host":"c"},"aggregateTags":[],"dps":{"1700006400":4}}]`)
			d.isJSON(d.query("sum:m", 0, 300), `[{"metric":"m","tags":{},"aggregateTags":["dc","host"],"dps":{"1700006400":16}}]`)
		},
		21: func(d tsd) {
			d.put("m", seriesS...).isJSON(d.query("sum:m{}{host=a|d}", 0, 300),
				`[{"metric":"m","tags":{"dc":"x"},"aggregateTags":["host"],"dps":{"1700006400":10}}]`)
			d.isJSON(d.query("sum:m{}{dc=not_literal_or(x)}", 0, 300),
				`[{"metric":"m","tags":{"dc":"y","host":"c"},"aggregateTags":[],"dps":{"1700006400":4}}]`)
		},
		22: func(d tsd) {
			d.put("m", seriesS...).isJSON(d.query("sum:explicit_tags:m{host=*}", 0, 300),
				`[{"metric":"m","tags":{"host":"d"},"aggregateTags":[],"dps":{"1700006400":9}}]`)
			d.query("sum:m{host=zz}", 0, 300).Is(http.StatusBadRequest, "No such name for 'tagv': 'zz'")
		},
		23: func(d tsd) {
			conn, err := net.Dial("tcp", strings.TrimPrefix(d.URL, "http://"))
			require.NoError(d.T, err)
			defer conn.Close()
			_, err = io.WriteString(conn, "put m 1700006400.250 1 host=a\nput m 1700006400750 2  host=a \r\nexit\n")
			require.NoError(d.T, err)
			replies, err := io.ReadAll(conn)
			require.NoError(d.T, err)
			require.Empty(d.T, replies)
			d.get(queryPath("sum:m", 0, 300)+"&ms").Is(http.StatusOK, `{"1700006400250":1,"1700006400750":2}`)
			d.gives("sum:m", "0:2") // OpenTSDB repeats the key, of which parsers keep the last
		},
		24: func(d tsd) {
			d.put("m", "host=a 0:9007199254740993 10:9007199254740998").gives("sum:m", "0:9007199254740993 10:9007199254740998")
			d.gives("sum:rate:m", "10:0.5")
			d.gives("sum:1m-first:m", "0:9007199254740992.0")
		},
		25: func(d tsd) {
			r := d.post("/api/put?details", `[{"metric":"m","timestamp":1700006400,"value":1,"tags":{"host":"a"}},{"metric":"m","timestamp":1700006400,"value":7}]`)
			require.JSONEq(d.T, `{"success":1,"failed":1,"errors":[{"datapoint":{"metric":"m","timestamp":1700006400,"value":"7"},"error":"Missing tags"}]}`,
				r.Is(http.StatusBadRequest).Body)
			d.gives("sum:m", "0:1")
		},
	} {
		if example != nil {
			t.Run(fmt.Sprint(i), func(t *testing.T) { example(start(t)) })
		}
	}
}
