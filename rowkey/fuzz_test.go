package rowkey

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzText(f *testing.F) {
	f.Add("4000-7fff")
	f.Add(Key{Day: 20_000}.String())
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := ParseSpan(text); err == nil {
			again, err := ParseSpan(span.String())
			require.NoError(t, err)
			require.Equal(t, span, again)
		}
		if key, err := ParseKey(text); err == nil {
			again, err := ParseKey(key.String())
			require.NoError(t, err)
			require.Equal(t, key, again)
		}
	})
}
