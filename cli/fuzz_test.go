package cli

import (
	"encoding"
	"encoding/json"
	"slices"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

func FuzzConfig(f *testing.F) {
	commands := newParser(new(commands)).Model.Children
	flags := commands[slices.IndexFunc(commands, func(n *kong.Node) bool { return n.Name == "serve" })].Flags
	f.Add([]byte("\ufeffmemory: 1GB\r\nSelf_Monitor: true\netcd: [a, b]\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		values, _ := parseConfig(text, flags)
		for flag := range values {
			require.Contains(t, flags, flag)
		}
	})
}

func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"1h30m", "1.5GB", "7", "off", "2026-01-02 03:04", "now-1d", `{a="b"}=7d`, ">=2", `[1.5,"2"]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var d duration
		var s size
		var c count
		require.True(t, d.UnmarshalText(text) != nil || d > 0)
		require.True(t, s.UnmarshalText(text) != nil || s > 0)
		require.True(t, c.UnmarshalText(text) != nil || c > 0)
		for _, value := range []encoding.TextUnmarshaler{new(age), new(instant), new(retentionRule), new(valueTest), new(keyText), new(familyName), new(location)} {
			require.NotPanics(t, func() { _ = value.UnmarshalText(text) })
		}
		require.NotPanics(t, func() { _ = json.Unmarshal(text, new(point)) })
	})
}
