package opentsdb

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

func parseWhole(text string) (labelset.Set, sample.Sample, error) {
	var line Line
	if err := line.Parse([]byte(text)); err != nil {
		return nil, line.Sample, err
	}
	set, err := new(Labeler).AppendSet(nil, line.Metric, line.Tags)
	return set, line.Sample, err
}

func TestGoodLines(t *testing.T) {
	check := func(text, series string, want sample.Sample) {
		t.Helper()
		set, got, err := parseWhole(text)
		require.NoError(t, err)
		require.Equal(t, series, set.String())
		require.True(t, want.Equal(got), "%+v", got)
	}
	const m = `{__name__="m", a="b"}`
	check("m 1 42 a=b", m, sample.OfInt(1000, 42))
	check("  m \t 4294967295  +7  a=b  a=b \r\n", m, sample.OfInt(4294967295000, 7))
	check("m 4294967296 -9223372036854775808 a=b", m, sample.OfInt(4294967296, math.MinInt64))
	check("m 1700006400.250 9007199254740993 a=b", m, sample.OfInt(1700006400250, 9007199254740993))
	check("m 1700006400.5 42.0 a=b", m, sample.Sample{Time: 1700006400500, Value: 42})
	check("m 1700006400.05 1e3 a=b", m, sample.Sample{Time: 1700006400050, Value: 1000})
	check("m 1 -0.0 a=b", m, sample.Sample{Time: 1000, Value: math.Copysign(0, -1)})
	check("Sys.cpu/é-_ 1 .1 z=1 A=東", `{A="東", __name__="Sys.cpu/é-_", z="1"}`, sample.Sample{Time: 1000, Value: 0.1})
}

func TestBadLines(t *testing.T) {
	for text, mention := range map[string]string{
		"m 1 2 ":                      "not enough arguments (need least 4, got 3)",
		"m x 2 a=b":                   `invalid value: the timestamp "x"`,
		"m 1. 2 a=b":                  "invalid value",
		"m 0 2 a=b":                   "invalid timestamp: 0",
		"m -5 2 a=b":                  "invalid timestamp: -5",
		"m 1700006400000000 2 a=b":    "seconds or milliseconds",
		"m 1700006400.1234 2 a=b":     "three decimals",
		"m 1 9223372036854775808 a=b": "invalid value: 9223372036854775808 does not fit",
		"m 1 1e999 a=b":               "not a finite number",
		"m 1 inf a=b":                 "not a finite number",
		"m 1 -nan a=b":                "not a finite number",
		"m 1 true a=b":                "not a finite number",
		"m 1 0x1.8p1 a=b":             "not a finite number",
		"m 1 2 a":                     "invalid tag",
		"m 1 2 a=":                    "invalid tag",
		"m 1 2 a=b=c":                 "invalid tag",
		"m 1 2 a=b a=c":               "duplicate tag",
		"m 1 2 __name__=m":            "reserved",
		"m:n 1 2 a=b":                 `invalid metric name ("m:n"): illegal character: ':'`,
		"m 1 2 a=\xff":                "invalid tag value",
	} {
		_, _, err := parseWhole(text)
		require.ErrorContains(t, err, mention, text)
	}
	_, _, err := parseWhole("m 1 2" + strings.Repeat(" a=b", 100_000))
	require.ErrorContains(t, err, "too many tags")
}

func TestAlphabetCanBeWidened(t *testing.T) {
	set, err := (&Labeler{Alphabet: ":@"}).AppendSet(nil, []byte("m"), []byte("at=me@host:80"))
	require.NoError(t, err)
	require.Equal(t, `{__name__="m", at="me@host:80"}`, set.String())
}

// FuzzLine requires that what is accepted reads the same when it is written out again.
func FuzzLine(f *testing.F) {
	f.Add("m 1700006400.25 -1.5e3  b=c a=é \r\n")
	f.Add("m 1 9007199254740993 a=b a=b")
	f.Fuzz(func(t *testing.T, text string) {
		set, s, err := parseWhole(text)
		if err != nil {
			return
		}
		value := strconv.FormatFloat(s.Value, 'e', -1, 64)
		if s.Kind == sample.Int {
			value = strconv.FormatInt(s.Int, 10)
		}
		timestamp := strconv.FormatInt(s.Time, 10)
		if s.Time <= MaxSeconds {
			timestamp = fmt.Sprintf("%d.%03d", s.Time/1000, s.Time%1000)
		}
		plain := set.Labels().Get("__name__") + " " + timestamp + " " + value
		for key, value := range set.All() {
			if string(key) != "__name__" {
				plain += fmt.Sprintf(" %s=%s", key, value)
			}
		}
		setAgain, again, err := parseWhole(plain)
		require.NoError(t, err)
		require.Equal(t, set, setAgain)
		require.True(t, s.Equal(again))
	})
}
