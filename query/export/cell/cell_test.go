package cell

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var examples = map[string]string{
	"plain": "plain", "-0.5": "-0.5", "+Inf": "+Inf", "a;b": "a;b", "": "",
	"=1+1": "'=1+1", "-1+A1": "'-1+A1", "@x": "'@x",
	"\t=1": `'"\t=1"`, "'=1": `'"'=1"`, "a\r\nb": `'"a\r\nb"`, "a;=1": `'"a\x3b=1"`,
}

func TestEncode(t *testing.T) {
	for text, want := range examples {
		require.Equal(t, want, Encode(text))
	}
	require.Equal(t, "'tis", Decode(" 'tis "), "other people's apostrophes stay")
}

func FuzzRoundTrip(f *testing.F) {
	for text := range examples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cell := Encode(text)
		require.Equal(t, text, Decode(cell))
		require.False(t, isFormula(strings.TrimSpace(cell)) || innerFormula.MatchString(cell) || strings.ContainsFunc(cell, isUnprintable), cell)
	})
}
