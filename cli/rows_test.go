package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
)

func TestGetScanAndCount(t *testing.T) {
	s := newShell(t, server.Options{})
	s.Write(`m`, at(60, 1), at(120, 2), at(86400, 3))
	s.Write(`m`, at(120, 20))
	s.Write(`m`, at(120, 200))
	s.Write(`{"a.b", text="=\u001b,"}`, at(1, 0.5))

	require.Equal(t, "SERIES  TIME                      VALUE\nm       1970-01-02T00:00:00.000Z  3\n", s.ok("get", "m"))
	require.Regexp(t, `^KEY\|SALT\|METRIC_HASH\|DAY\|REGION\|SERIES\|TIME\|VALUE
0000[0-9a-f]{8}7efe\|0000\|[0-9a-f]{8}\|1970-01-02\|\d+\|m\|`, cells(s.ok("get", "m", "--keys")))
	versions := "series,time,version,value\nm,1970-01-01T00:02:00.000Z,1,200\nm,1970-01-01T00:02:00.000Z,2,20\nm,1970-01-01T00:02:00.000Z,3,2\n"
	require.Equal(t, versions, s.ok("get", "m", "--at=500", "--versions=3", "-o", "csv"))
	require.Equal(t, versions, s.ok("scan", "m", "--value", "> 3", "--versions=3", "-o", "csv"))
	require.Equal(t, 1+2, strings.Count(s.ok("get", "m", "--start=100"), "\n"))

	require.Equal(t, `{"series":{"__name__":"a.b","text":"=\u001b,"},"time":"1970-01-01T00:00:01.000Z","value":"0.5"}`+"\n", s.ok("scan", `{"a.b"}`, "-o", "json"))
	require.Equal(t, "series,time,value\n"+`"{""a.b"", text=""=\x1b,""}",1970-01-01T00:00:01.000Z,0.5`+"\n", s.ok("scan", `{"a.b"}`, "-o", "csv"))

	first, hint := s.run(0, "scan", "m", "--keys-only", "--limit=1", "--oldest-first")
	require.Regexp(t, `^KEY\|.*\|CELLS\|SERIES\n\S+\|1970-01-01\|\d+\|2\|m\n$`, cells(first))
	words := strings.Fields(hint)
	require.Contains(t, s.ok("scan", "m", "--oldest-first", "--page-key", words[len(words)-1]), "1970-01-02")

	row := strings.Fields(strings.Split(first, "\n")[1])
	require.Equal(t, "SERIES|ROWS|CELLS\n2|3|4\n", cells(s.ok("count")))
	require.JSONEq(t, `{"series":1,"rows":1,"cells":2}`, s.ok("count", "m", "--start-key", row[0], "--region", row[4], "-o", "json"))
	require.Equal(t, "SERIES|ROWS|CELLS\n0|0|0\n", cells(s.ok("count", "m", "--region", "8000-ffff")))

	s.fails(0, "No rows match.", "scan", "--family", "notes,exemplars")
	s.fails(exitFailure, "needs all labels", "get", `{"a.b"}`)
	s.fails(exitFailure, "takes a selector", "get", `m{a=~"x"}`)
	s.fails(exitFailure, "halite: the page key is not one", "scan", "--page-key", "x")
	s.fails(exitFailure, "no region 99", "scan", "--region", "99")
	s.fails(exitFailure, "halite table create", "count", "--table", "absent")
	s.fails(exitUsage, "not a test of a value", "count", "--value", "big")
	s.fails(exitUsage, "would be rounded to 9007199254740992", "count", "--value", "==9007199254740993")
	s.fails(exitFailure, "a is given twice", "get", `m{a="1", a="2"}`)
	s.fails(exitUsage, "not a row key", "count", "--stop-key", "00")
}
