package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
)

func TestChart(t *testing.T) {
	s := newShell(t, server.Options{})
	s.Write(`m{a="1"}`, at(0, 10), at(1801, 90), at(1802, 10))
	draw := func(expression string, flags ...string) string {
		out := s.ok(append([]string{"query", expression, "-o", "chart", "--start=0", "--end=3600"}, flags...)...)
		for line := range strings.Lines(out) {
			require.LessOrEqual(t, utf8.RuneCountInString(line), 101, out)
		}
		return out
	}
	require.Regexp(t, `(?s)^ +90 ┤ +╶╮.* 10 ┼─+╴ .*00:00 .* 01:00\n.*─ m\{a="1"\}\n$`, draw("m", "--step=1s"), "a spike of one step shows, and so does a gap")
	require.Regexp(t, `^ +1 ┼─+\n`, draw("vector(1)"))
	require.Regexp(t, `-1\.\d+e\+308 ┼`, draw("vector((time() - 1800) * 9e304)"))
	require.Contains(t, draw("vector(1e9 + time())"), "1.0000")
	require.Contains(t, draw(`m or label_replace(m, "a", "\x1b", "", "")`), `─ m{a="\x1b"}`+"\n"+`* m{a="1"}`)
	s.fails(exitFailure, "no finite number", "query", "vector(1/0)", "-o", "chart", "--since=1h")
	s.fails(exitUsage, "needs a range", "query", "m", "-o", "chart")
}
