package codec

import (
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var record = flag.Bool("record", false, "add the cases that testdata/v1.golden lacks")

// golden returns the bytes that were once recorded under name. They are never
// recorded again: the encoder may get better, but old bytes must stay readable.
func golden(t *testing.T, name string, fresh []byte) []byte {
	t.Helper()
	const path = "testdata/v1.golden"
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		if encoded, ok := strings.CutPrefix(line, name+" "); ok {
			stored, err := base64.StdEncoding.DecodeString(encoded)
			require.NoError(t, err)
			return stored
		}
	}
	require.True(t, *record, "%s is not in %s: run the test with -record", name, path)
	require.NoError(t, os.WriteFile(path, fmt.Appendln(text, name, base64.StdEncoding.EncodeToString(fresh)), 0o600))
	return fresh
}

func TestGoldenFloats(t *testing.T) {
	for _, sh := range shapes {
		t.Run(sh.name, func(t *testing.T) {
			values := sh.values(1, 1100)
			stored := golden(t, sh.name, encodeFloats(new(Encoder), values))
			requireFloats(t, new(Decoder), stored, values, 0, len(values))
		})
	}
}

func TestGoldenLists(t *testing.T) {
	want := scrapeTimes(1100, 10)
	times, err := DecodeTimes(nil, golden(t, "times", AppendTimes(nil, want)))
	require.NoError(t, err)
	require.Equal(t, want, times)

	kept := thinned(want, 0.3, 0)
	times, err = DecodeTimes(nil, golden(t, "thinned-times", AppendTimes(nil, kept)))
	require.NoError(t, err)
	require.Equal(t, kept, times)

	ints, _, err := DecodeInts(nil, golden(t, "ints", AppendInts(nil, want)), len(want))
	require.NoError(t, err)
	require.Equal(t, want, ints)
}
