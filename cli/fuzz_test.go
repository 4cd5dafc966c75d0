package cli

import (
	"encoding"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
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

// Whatever its file holds, a journal can be used, and what it saves is what the next import finds.
func FuzzJournal(f *testing.F) {
	f.Add([]byte(`{"Version":1,"Files":{"0 /a.csv":{"Size":9,"Changed":"2026-03-01T12:00:00Z","Line":3,"Done":true}}}`))
	f.Add([]byte(`{"Version":1,"Files":{"0 /a.csv":null},"Live":{"Start":-1,"Next":7}}`))
	f.Add([]byte(`{"Version":1,"Files":{"0 /a.csv":{"Changed":"2026-03-01T12:00:00+24:00"}}}`))
	f.Add([]byte(`{"Version":2,"Files":{},"Live":{"Next":7}}`))
	f.Add([]byte(`{"Version":1,"Live":{"Next":7},"Fi`))
	f.Setenv("HOME", f.TempDir())
	f.Setenv("XDG_CACHE_HOME", f.TempDir())
	im := &importer{importCommand: new(importCommand)}
	path := im.openJournal().path
	require.NoError(f, os.MkdirAll(filepath.Dir(path), 0o700))

	f.Fuzz(func(t *testing.T, text []byte) {
		require.NoError(t, os.WriteFile(path, text, 0o600))
		j := im.openJournal()
		var header struct{ Version int }
		if json.Unmarshal(text, &header) != nil || header.Version != 1 {
			require.Empty(t, j.Files)
			require.Nil(t, j.Live)
		}

		j.Files["new"] = &fileMark{Line: 5}
		j.save()
		if _, isBadTime := errors.AsType[*json.MarshalerError](j.err); isBadTime {
			return // and the user is told that the import will start over
		}
		require.NoError(t, j.err)
		next := im.openJournal()
		require.Equal(t, j.Live, next.Live)
		require.Len(t, next.Files, len(j.Files))
		require.EqualValues(t, 5, next.Files["new"].Line)
	})
}
