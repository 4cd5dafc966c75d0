package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

func TestCompletion(t *testing.T) {
	s := shell{servertest.Client{T: t}}
	for _, name := range []string{"bash", "zsh", "fish"} {
		require.Contains(t, s.ok("completion", name), "flags in "+name)
	}
	s.fails(exitUsage, `"bash","zsh","fish"`, "completion", "csh")

	check := func(line string, want ...string) {
		t.Helper()
		t.Setenv("COMP_LINE", line)
		require.ElementsMatch(t, want, strings.Fields(s.ok()), line)
	}
	check("halite ser", "serve")
	check("halite table d", "describe", "drop")
	check("halite serve --retention", "--retention", "--retention-size")
	check("halite serve --log-format ", "text", "json")
	check("halite serve --data-dir ")
}
