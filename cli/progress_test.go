package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProgressInALogIsALineNowAndThen(t *testing.T) {
	var log strings.Builder
	p := newProgress(&log, "Checking")
	p.update(1<<20, 8<<20)
	p.logged = p.logged.Add(-logInterval)
	p.update(2<<20, 8<<20)
	p.update(3<<20, 8<<20)
	p.end()
	require.Equal(t, "Checking: 2.0 MiB of 8.0 MiB (25%)\n", log.String())
}
