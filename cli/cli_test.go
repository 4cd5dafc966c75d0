package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

var at = servertest.At

// A shell runs commands against a server of its own.
type shell struct{ servertest.Client }

func newShell(t *testing.T, opts server.Options) shell {
	c := servertest.Start(t, opts)
	t.Setenv("HALITE_URL", c.URL)
	t.Setenv("HALITE_TABLE", "")
	return shell{c}
}

func (s shell) run(wantStatus int, args ...string) (stdout, stderr string) {
	s.T.Helper()
	var out, err strings.Builder
	require.Equal(s.T, wantStatus, Run(s.T.Context(), args, &out, &err), err.String())
	return out.String(), err.String()
}

func (s shell) ok(args ...string) string {
	s.T.Helper()
	out, _ := s.run(0, args...)
	return out
}

func (s shell) fails(status int, mention string, args ...string) {
	s.T.Helper()
	out, err := s.run(status, args...)
	require.Empty(s.T, out)
	require.Contains(s.T, err, mention)
}

// cells shows a table's columns apart by |, whatever their widths.
func cells(table string) string { return regexp.MustCompile("  +").ReplaceAllString(table, "|") }

func TestQuery(t *testing.T) {
	s := newShell(t, server.Options{})
	s.Write(`m{a="1"}`, at(60, 1), at(120, -2.5))
	s.Write(`m{value="x"}`, at(120, 1e21))

	require.Equal(t, `SERIES        TIME                      VALUE
m{a="1"}      1970-01-01T00:02:00.500Z  -2.5
m{value="x"}  1970-01-01T00:02:00.500Z  1e+21
`, s.ok("query", "sort(m)", "--time", "1970-01-01T01:02:00.5+01:00"))

	require.Equal(t, `__name__,a,value,time,value_
m,1,,1970-01-01T00:01:00.000Z,1
m,1,,1970-01-01T00:02:00.000Z,-2.5
m,,x,1970-01-01T00:02:00.000Z,1e+21
`, s.ok("query", "m", "--start", "1970-01-01", "--end", "120", "--step", "1m", "-o", "csv"))

	require.JSONEq(t, s.Query("m[5m]", 120).Body, s.ok("query", "m[5m]", "--time=120", "--format=json"))
	require.Equal(t, "time,value\n1970-01-01T00:00:01.000Z,-Inf\n", s.ok("query", "--time=1", "-o", "csv", "--", "-1/0"))
	require.Equal(t, 1+61, strings.Count(s.ok("query", "vector(1)", "--since=2h"), "\n"))

	_, stderr := s.run(0, "query", "absent_metric")
	require.Equal(t, "No series match.\n", stderr)
	_, stderr = s.run(0, "query", "sum(rate(m[5m]))", "--time=120", "--explain")
	require.Contains(t, stderr, "might not be a counter")
	require.Regexp(t, `(?s)PLAN\n.*rate.*\nseries\|2\nsamples\|3\n.*STAGE\|TIME\n\w`, cells(stderr))

	s.fails(exitFailure, "parse error", "query", "m{")
	s.fails(exitFailure, "halite table create", "query", "m", "--table", "absent")
	s.fails(exitFailure, "404", "query", "m", "--url", s.URL+"/elsewhere")
	s.fails(exitUsage, "add --start or --since", "query", "m", "--step=1m")
	s.fails(exitUsage, "--time and --since", "query", "m", "--time=1", "--since=1h")
	s.fails(exitUsage, "not a time", "query", "m", "--time=someday")
}

func TestHistogramResult(t *testing.T) {
	result, err := queryData{Result: []byte(`[{"metric":{"__name__":"h"},"values":[[2,"1"]],
		"histograms":[[1,{"count":"3","sum":"4.5","buckets":[[0,"1","2","3"]]}]]}]`)}.series()
	require.NoError(t, err)
	require.Equal(t, grid{
		{"SERIES", "TIME", "VALUE"},
		{"h", "1970-01-01T00:00:01.000Z", "{count:3, sum:4.5, (1,2]:3}"},
		{"h", "1970-01-01T00:00:02.000Z", "1"},
	}, tableOf(result))
}

func TestLabelTextStaysText(t *testing.T) {
	s := newShell(t, server.Options{})
	for i, want := range [][2]string{
		{`=HYPERLINK("x")`, `'=HYPERLINK("x")`},
		{" @SUM(A1)", `'" @SUM(A1)"`},
		{"-1+A1", "'-1+A1"},
		{"-0.5", "-0.5"},
		{"+Inf", "+Inf"},
		{"\t=1", `'"\t=1"`},
		{"é,\n\x1b[2J\u009b\u202e\x7f\U000e0001", `'"é,\n\x1b[2J\u009b\u202e\x7f\U000e0001"`},
	} {
		text, metric := want[0], fmt.Sprint("m", i)
		s.Write(fmt.Sprintf("%s{%q=%q}", metric, text, text), at(1, 1))
		query := func(expression, format string) string {
			out := s.ok("query", expression, "--time=1", "-o", format)
			require.False(t, strings.ContainsFunc(out, isUnprintableInText), "%q", out)
			return out
		}
		rows := func(expression string) [][]string {
			rows, err := csv.NewReader(strings.NewReader(query(expression, "csv"))).ReadAll()
			require.NoError(t, err)
			return rows
		}
		got := rows("0+" + metric)
		require.Equal(t, []string{want[1], want[1]}, []string{got[0][0], got[1][0]})
		require.Equal(t, want[1], rows(strconv.Quote(text))[1][1])
		require.Equal(t, 2, strings.Count(query(metric, "table"), "\n"))

		var answer struct {
			Data struct {
				Result []struct{ Metric map[string]string }
			}
		}
		require.NoError(t, json.Unmarshal([]byte(query(metric, "json")), &answer))
		require.Equal(t, text, answer.Data.Result[0].Metric[text])
	}
}

func TestTableCommands(t *testing.T) {
	s := newShell(t, server.Options{})
	settings := func() string {
		described, _, _ := strings.Cut(cells(s.ok("table", "describe", "a")), "\nREGION")
		return described
	}
	s.ok("table", "create", "a", "--pre-split=2", "--retention=1y", "--retain", `{env="dev",a="b"}=7d`, "--retain", "m = 2h",
		"--downsample-after=30d", "--downsample-interval=5m",
		"--family=exemplars,notes", "--ttl=3d", "--compression=zstd", "--no-bloom", "--in-memory", "--versions=1")
	require.Equal(t, `Table|a
Pre-split|2
Retention|1y
Retain|{env="dev",a="b"} for 1w
Retain|m for 2h
Downsampling|to 5m after 30d

FAMILY|TTL|COMPRESSION|BLOOM|IN MEMORY|VERSIONS
samples|the table's|none|true|false|3
exemplars|3d|zstd|false|true|1
notes|3d|zstd|false|true|1
`, settings())

	s.ok("table", "alter", "a", "--retention=off", "--retain", `{a='b', env="dev"}=9d`, "--retain=m=off",
		"--downsample-after=off", "--family=notes", "--ttl=off", "--bloom", "--no-in-memory")
	require.Equal(t, `Table|a
Pre-split|2
Retention|the server's
Retain|{a='b', env="dev"} for 9d
Downsampling|off

FAMILY|TTL|COMPRESSION|BLOOM|IN MEMORY|VERSIONS
samples|the table's|none|true|false|3
exemplars|3d|zstd|false|true|1
notes|the table's|zstd|true|false|1
`, settings())
	s.ok("table", "alter", "a", "--retain", `{a="b",env="dev"}=off`)
	require.NotContains(t, settings(), "Retain")

	s.fails(exitFailure, "exists", "table", "create", "a")
	s.fails(exitFailure, "nothing to change", "table", "alter", "a")
	s.fails(exitFailure, "no rule for n", "table", "alter", "a", "--retain=n=off")
	s.fails(exitUsage, "SELECTOR=DURATION", "table", "alter", "a", "--retain", `{env="dev"}`)
	s.fails(exitUsage, "m means minutes", "table", "alter", "a", "--retention=12m")
	s.fails(exitFailure, "", "table", "create", "..")
	s.fails(exitFailure, "cannot be dropped", "table", "drop", "default")

	require.Regexp(t, `^TABLE.*\na\|2\|0\|.*\ndefault\|4\|0\|.*\n$`, cells(s.ok("table", "list")))
	s.ok("table", "drop", "a")
	s.fails(exitFailure, "no table", "table", "describe", "a")
}

func TestOperations(t *testing.T) {
	s := newShell(t, server.Options{})
	s.ok("table", "create", "a", "--pre-split=1")
	for _, c := range []servertest.Client{s.Client, s.Table("a")} {
		c.Write(`m{a="1",b="2"}`, at(1, 1), at(2, 2), at(3, 3))
	}
	s.ok("flush")
	require.Regexp(t, `^Writes\|accepted\nClock\|trusted\nTables\|2\nRegions\|5\nSeries\|2\n.*\nDisk\|.* in [1-9]\d* runs`, cells(s.ok("status")))

	s.ok("delete", `m{a="1",b="2"}`, "other", "--table=a", "--start=2", "--end=2")
	s.ok("compact")
	s.Table("a").Query("m[1m]", 3).Is(200, `[[1,"1"],[3,"3"]]`)
	s.Query("m[1m]", 3).Is(200, `[[1,"1"],[2,"2"],[3,"3"]]`)
	s.fails(exitUsage, "not a time", "delete", "m", "--end=")
	for _, bound := range []string{"2026", "202603", "20260301", "1772323200000"} {
		s.fails(exitUsage, "ambiguous", "delete", "m", "--start", bound)
	}

	var list []struct{ ID uint64 }
	require.NoError(t, json.Unmarshal([]byte(s.ok("region", "list", "--table=a", "-o", "json")), &list))
	s.ok("region", "split", fmt.Sprint(list[0].ID), "--table=a")
	require.Regexp(t, `\n\d+\|0000-7fff\|.*serving\n\d+\|8000-ffff\|.*serving\n$`, cells(s.ok("region", "list", "--table=a")))
	s.ok("clock", "confirm")
}

func TestDeleteRefusesAnEmptyTableName(t *testing.T) {
	s := newShell(t, server.Options{})
	s.Write("m", at(1, 7))
	s.fails(exitUsage, "--table is empty", "delete", "m", "--table", "")
	s.Query("m", 1).Is(200, `"7"`)
}

func TestListAndKillQueries(t *testing.T) {
	var opts server.Options
	opts.Queries.Parser.EnableExperimentalFunctions = true
	s := newShell(t, opts)
	// Each of the 10,000 steps sorts a window of 100,000 points.
	const slow = "mad_over_time(sin(vector(time()))[100000s:1s])"
	ended := make(chan string, 1)
	go func() {
		var stderr strings.Builder
		Run(t.Context(), []string{"query", slow, "--start=0", "--end=10000", "--step=1s"}, io.Discard, &stderr)
		ended <- stderr.String()
	}()
	var running []string
	require.Eventually(t, func() bool {
		running = regexp.MustCompile(`\n(\d+)\|running\|.*mad_over_time`).FindStringSubmatch(cells(s.ok("queries", "list")))
		return running != nil
	}, servertest.Patience, time.Millisecond)
	s.ok("queries", "kill", running[1])
	require.Contains(t, <-ended, "killed")
	s.fails(exitFailure, "no query with id", "queries", "kill", running[1])
}

func TestHelp(t *testing.T) {
	s := shell{servertest.Client{T: t}}
	require.Contains(t, s.ok(), "table create")
	require.Contains(t, s.ok("serve", "--help"), "$HALITE_RETENTION_SIZE")
	require.Regexp(t, `^halite \S+ \(go`, s.ok("version"))
	s.fails(exitUsage, `did you mean "serve"`, "server")
}
