package textfile

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// The same two samples in each format.
var cleanFiles = map[string]string{
	formatPrometheus:  "m{a=\"é\"} 1.5 1700000000000\nm{a=\"é\"} 2.5 1700000015250\n",
	formatOpenMetrics: "m{a=\"é\"} 1.5 1700000000\nm{a=\"é\"} 2.5 1700000015.25\n# EOF\n",
	formatJSONLines:   `{"metric":{"__name__":"m","a":"é"},"values":[1.5,2.5],"timestamps":[1700000000000,1700000015250]}` + "\n",
	formatCSV:         "metric,a,time,value\nm,é,1700000000,1.5\nm,é,2023-11-14 22:13:35.25,2.5\n",
	formatOpenTSDB:    "m 1700000000 1.5 a=é\nm 1700000015250 2.5 a=é\n",
}

func zipped(t *testing.T, text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return b.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for format, clean := range cleanFiles {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		for name, text := range map[string]string{
			"clean": clean, "gzip": zipped(t, clean), "bom": byteOrderMark + clean, "utf16": utf16,
			"crlf": strings.ReplaceAll(clean, "\n", "\r\n"), "cr": strings.ReplaceAll(clean, "\n", "\r"),
			"blanks": "\n" + strings.ReplaceAll(clean, "\n", " \n\n  \n"), "unended": strings.TrimSpace(clean),
		} {
			t.Run(format+"/"+name, func(t *testing.T) {
				for _, d := range []Dialect{{}, {Format: format}} {
					requireRead(t, text, d, `m{a="é"} 1.5 1700000000000`, `m{a="é"} 2.5 1700000015250`)
				}
			})
		}
	}
}

func TestWhatIsNoFileOfSamples(t *testing.T) {
	requireRead(t, "", Dialect{})
	requireRead(t, "PK\x03\x04", Dialect{}, "!stop: .*workbook")
	requireRead(t, "Dear all\nhere are my numbers\n", Dialect{}, "!stop: .*--format")
	whole := zipped(t, "m 1 1700000000000\nm 2 17000")
	requireRead(t, whole[:len(whole)-8], Dialect{}, "m{} 1 1700000000000", "!stop: cannot read beyond line 1: unexpected EOF")
}

func TestALongLineFailsAlone(t *testing.T) {
	text := "m 1\nm{a=\"" + strings.Repeat("x", 2<<20) + "\"} 2\nn 3\n"
	got := read(t, text, Options{MaxLineBytes: 1 << 20})
	require.Len(t, got.samples, 2)
	require.Equal(t, []string{"2: the line is over the limit of 1 MiB"}, got.errors)
}

func TestSkipLeavesOutWhatIsStored(t *testing.T) {
	text := "time,m\n"
	for i := range 1000 {
		text += fmt.Sprintf("%d,%d\nbad\n\n", 1700000000+i, i)
	}
	for skip, want := range map[int64]int{2: 999, 3: 999, 2000: 333, 3000: 0} {
		require.Len(t, read(t, text, Options{Skip: skip}).samples, want, "after %d lines", skip)
	}
	require.Len(t, read(t, text, Options{Skip: 2997}).errors, 1)
}

func TestExposition(t *testing.T) {
	requireRead(t, `# HELP m Two\nlines.
# TYPE m COUNTER
m 1
m {a="}\"\n\\" , b = "",} NaN	1700000000000
{"m.n","o.p"="q"} -Inf 1700000000000
m_bucket{le="1"} 1e3 1700000000000 # {trace="x"} 0.5 1700000000.5
m{a="1",a="2"} 1
m{a=1} 1
m{a="1} 1
m 1x
m 1 1700000000
m 1 1900000000000
m 1 1700000000000 2
{a="1"} 1
m 12`, Dialect{Format: formatPrometheus},
		`m.n{"o.p"="q"} -Inf 1700000000000`, `m_bucket{le="1"} 0.5{trace="x"} 1700000000500`, `m_bucket{le="1"} 1000 1700000000000`,
		`m{a="}\"\n\\"} NaN 1700000000000`, `m{} 1 1800000000000`, `{"metric":"m","type":"counter","help":"Two\nlines."}`,
		"!7: .*repeated", "!8: expected a label", "!9: a quote", "!10: .*not a number", "!11: .*year 1970: say --time-unit",
		"!12: .*ahead", "!13: .*follows the time", "!14: .*no metric name", "!15: .*cut short")

	requireRead(t, "m 1 60\n", Dialect{}, "!1: cannot tell what the time 60 counts")
	requireRead(t, "m 1 60\n", Dialect{TimeUnit: "s"}, "m{} 1 60000")
	requireRead(t, "m 1 -0.25\n# EOF\n", Dialect{}, "m{} 1 -250")
	requireRead(t, "m 1 1700000000\n", Dialect{}, "m{} 1 1700000000000", "!2: .*# EOF is missing")
	requireRead(t, "m 1 1.7e9\n", Dialect{Format: formatOpenMetrics}, "m{} 1 1700000000000", "!2: .*cut short")
}

func TestATimeThatIsCutShortIsNotStored(t *testing.T) {
	requireRead(t, "m 1 1700000000000\nm 2 1700", Dialect{TimeUnit: "ms"}, "m{} 1 1700000000000", "!2: .*part of its time")
	requireRead(t, "m 1 1700000000\nm 2 1700", Dialect{Format: formatOpenMetrics}, "m{} 1 1700000000000", "!2: .*part of its time", "!3: .*# EOF")
	requireRead(t, "m 1 60\nm 2 120", Dialect{TimeUnit: "s"}, "m{} 1 60000", "m{} 2 120000")
}

func TestAnExemplarIsNoOpenTSDBTag(t *testing.T) {
	requireRead(t, "m 1 # {a=\"b\"} 2\n", Dialect{}, "m{} 1 1800000000000", `m{} 2{a="b"} 1800000000000`)
}

func TestJSONLines(t *testing.T) {
	requireRead(t, `[{"timestamps": [1700000000000.0, "1700000000001", 1700000000002], "x": {"y": ["]"]}, "values": ["1", null, "-Infinity",], "metric": {"__name__": "\u006d", "n": 1, "o": null}},
{"metric":{"__name__":"i"},"integers":true,"values":[9007199254740993],"timestamps":[1700000000000]}]
{"metric":{"__name__":"m"},"values":[1,2],"timestamps":[1700000000000]}
{"metric":{"__name__":"m"},"values":[true],"timestamps":[1700000000000]}
{"metric":{"__name__":"m"},"values":[1],"timestamps":[1700000000]}
{"metric":{"__name__":"m"},"values":[1 2],"timestamps":[1700000000000]}
{"metric":{"__name__":"m"},"histograms":[{"count":1,"positive":[1]}],"timestamps":[1700000000000]}
{"metric":{"__name__":"m"},"timestamps":[1700000000000]}
{"metric":{"__name__":"b"},"values":[1],"timestamps":[5],"begin":1}
{"metric":{"__name__":"m"},"values":[1`, Dialect{},
		"b{} 1 5", "i{} 9007199254740993i 1700000000000", `m{n="1"} -Inf 1700000000002`, `m{n="1"} 1 1700000000000`, `m{n="1"} stale 1700000000001`,
		"!3: it has 2 values but 1", "!4: .*not a number", "!5: .*--time-unit", "!6: invalid JSON", "!7: invalid histogram", "!8: .*exactly one",
		"!10: the JSON ends too soon", "!11: the export that begins at line 9 is cut short")
	requireRead(t, `[
  {
    "metric": {
      "__name__": "m"
    },
    "values": [
      1
    ], "timestamps": [1700000000000]
  },
  {
    "metric": {`, Dialect{}, "m{} 1 1700000000000", "!12: .*cut short")
	requireRead(t, `{"begin":2}`, Dialect{}, "!1: .*version 2")
}

func TestOpenTSDB(t *testing.T) {
	requireRead(t, "sys.cpu 1700000000 9007199254740993 host=a:1\nput sys.cpu 1700000001 1.0E-4 host=a:1\nsys.cpu 1700000002 x host=a\nsys.cpu 1700000002 1 host\n", Dialect{},
		`sys.cpu{host="a:1"} 0.0001 1700000001000`, `sys.cpu{host="a:1"} 9007199254740993i 1700000000000`, "!3: invalid value", "!4: invalid tag")
	requireRead(t, "sys.cpu 1700000000 42\n", Dialect{}, "!1: not enough arguments")
}

func FuzzExposition(f *testing.F) {
	fuzz(f, formatPrometheus, `m{"a.b"="\n"} 1 1700000000000 # {a="b"} 1 2`+"\n# TYPE m gauge")
}
func FuzzOpenTSDB(f *testing.F) { fuzz(f, formatOpenTSDB, "put m 1 2 a=b") }
func FuzzCSV(f *testing.F) {
	fuzz(f, formatCSV, "Title\nDate;Time;\"m{a=\"\"b\"\"}\";x\n13/01/2024;12:00;1.234,5;'=y\n")
}

func FuzzJSONLines(f *testing.F) {
	fuzz(f, formatJSONLines, `{"metric":{"__name__":"m"},"histograms":[{"count":1,"positiveSpans":[{"length":1}],"positive":[1]}],"timestamps":[1],"starts":[1],"begin":1}
{"metric":{"__name__":"m"},"exemplars":[{"labels":{"a":"b"},"value":1}],"timestamps":[1],"metadata":[{"metric":"m"}]}`)
}

// fuzz requires that any text gives well-formed parcels, and the same ones whether or not it starts with a byte order mark.
func fuzz(f *testing.F, format, seed string) {
	f.Add(cleanFiles[format])
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text string) {
		opts := Options{Dialect: Dialect{Format: format}}
		read(t, text, Options{})
		plain := read(t, text, opts)
		if text == strings.ToValidUTF8(text, "") && !strings.HasPrefix(text, byteOrderMark) {
			require.Equal(t, plain, read(t, byteOrderMark+text, opts))
		}
	})
}
