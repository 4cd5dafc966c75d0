package jsonscan

import (
	"bytes"
	"encoding/json"
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

var nonFinite = regexp.MustCompile(`NaN|INF|Infinity`)

// FuzzValue holds the Scanner against encoding/json.
func FuzzValue(f *testing.F) {
	for _, text := range []string{
		`{"a":"b","c":"d"}`, `{"a":"b",}`, ` { "a" : [1, -2.5e3, [null], "]"], "\u0062": {} } `, `"x\"\\y"`, `"\x"`, "\"\t\"", `[1 2]`, `01`, `"\`,
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		strict, lenient := Scanner{Text: text}, Scanner{Text: append(bytes.Clone(text), ' '), Lenient: true}
		value, lenientValue := strict.Value(), lenient.Value()
		if nonFinite.Match(text) || !utf8.Valid(text) || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > MaxDepth {
			return
		}
		require.Equal(t, json.Valid(text), strict.Err == nil && strict.Ended(), strict.Err)
		if !json.Valid(text) {
			return
		}
		require.NoError(t, lenient.Err)
		require.Equal(t, value, lenientValue)
		var want string
		if json.Unmarshal(text, &want) == nil {
			require.Equal(t, want, string(Text(value)))
			require.Equal(t, want, string((&Scanner{Text: text}).Scalar()))
		}
	})
}

func TestWhatOnlyALenientScannerTakes(t *testing.T) {
	for _, text := range []string{`{"a":"b",}`, `{"a":"b", }`, `["a",]`, `["a", +Inf, .5]`, "\"a\tb\""} {
		strict, lenient := Scanner{Text: []byte(text)}, Scanner{Text: []byte(text), Lenient: true}
		strict.Value()
		require.ErrorAs(t, strict.Err, new(*SyntaxError), text)
		require.Equal(t, text, string(lenient.Value()))
		require.NoError(t, lenient.Err, text)
	}
}

func TestEveryPrefixIsCutShort(t *testing.T) {
	const text = `{"a":"b","c\n":[1,2],"d":["e",null],"f":12}`
	for cut := range len(text) {
		s := Scanner{Text: []byte(text[:cut]), Lenient: true}
		s.Value()
		require.ErrorIs(t, s.Err, ErrCutShort, text[:cut])
	}
}
