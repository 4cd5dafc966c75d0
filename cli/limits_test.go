package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server"
)

func TestTableLimits(t *testing.T) {
	s := newShell(t, server.Options{})
	s.ok("table", "create", "a", "--max-active-series=500", "--max-new-series-per-minute=60", "--max-samples-per-second=50")
	s.ok("table", "alter", "a", "--max-query-memory=1GiB", "--max-query-concurrency=4", "--max-samples-per-second=off")
	_, limits, _ := strings.Cut(cells(s.ok("table", "describe", "a")), "LIMIT ON|USED|LIMIT\n")
	require.Equal(t, `Active series|0|500
New series a minute|0|60
Samples a second|0|off
Query memory|0 B|1.0 GiB
Queries at once|0|4
`, limits)
	s.fails(exitUsage, "above zero", "table", "alter", "a", "--max-active-series=0")
	s.fails(exitUsage, "not a size", "table", "alter", "a", "--max-query-memory=512")
	s.fails(exitFailure, "minimum of 1 MiB", "table", "alter", "a", "--max-query-memory=1KB")
}
