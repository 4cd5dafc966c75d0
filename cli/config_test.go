package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func writeConfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "halite.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func parseServe(args ...string) (serveCommand, error) {
	var c commands
	_, err := newParser(&c).Parse(append([]string{"serve"}, args...))
	c.Serve.Config = ""
	return c.Serve, err
}

func TestFlagsOverrideVariablesWhichOverrideTheFile(t *testing.T) {
	t.Setenv("HALITE_CONFIG", writeConfig(t, "retention: 1d\nmemory: 1GiB\nflush-age: 1m\nself-monitor: true\n"))
	t.Setenv("HALITE_RETENTION", "2d")
	t.Setenv("HALITE_MEMORY", "2GiB")
	t.Setenv("HALITE_SELF_MONITOR", "false")
	c, err := parseServe("--retention", "1w")
	require.NoError(t, err)
	require.Equal(t, age(7*24*time.Hour), c.Retention)
	require.Equal(t, size(2<<30), c.Memory)
	require.False(t, c.SelfMonitor)
	require.Equal(t, duration(time.Minute), c.Storage.FlushAge)
	require.Equal(t, "127.0.0.1:4242", c.Listen)
}

func TestOtherCommandsIgnoreTheServersSettings(t *testing.T) {
	t.Setenv("HALITE_CONFIG", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("HALITE_RETENTION", "1d")
	var c commands
	_, err := newParser(&c).Parse([]string{"table", "create", "a"})
	require.NoError(t, err)
	require.Nil(t, c.Table.Create.Retention)
}

func TestEveryFlagIsAVariable(t *testing.T) {
	serve := newParser(new(commands)).Model.Children[0]
	require.Equal(t, "serve", serve.Name)
	for _, flag := range serve.Flags {
		require.Equal(t, []string{"HALITE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))}, flag.Envs)
	}
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	want, err := parseServe("--data-dir=2026", "--allow-anonymous", "--pre-split=8", "--log-level=warn", "--memory=4GB")
	require.NoError(t, err)
	const clean = "data-dir: 2026\nallow-anonymous: true\npre-split: 8\nlog-level: warn\nmemory: 4GB\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, text := range []string{
		clean,
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		utf16,
		"---\n# Halite\n\n" + strings.ReplaceAll(clean, "-", "_") + "\n---\n",
		"DATA_DIR: '2026'\nAllow-Anonymous: True # for the lab\npre-split: \"8\"\nlog-level: warn\nmemory: 4 gb",
		`{"data-dir": "2026", "allow-anonymous": true, "pre-split": 8, "log-level": "warn", "memory": "4GB"}`,
	} {
		got, err := parseServe("--config", writeConfig(t, text))
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	_, err = parseServe("--config", writeConfig(t, "# nothing yet\n"))
	require.NoError(t, err)
}

func TestBadConfig(t *testing.T) {
	check := func(text, mention string) {
		t.Helper()
		_, err := parseServe("--config", writeConfig(t, text))
		require.ErrorContains(t, err, mention)
	}
	check("memory: 4GB\nretension: 9d", `halite.yaml: line 2: unknown key "retension"`)
	check("config: other.yaml", "unknown key")
	check("data-dir: a\ndata_dir: b", "line 2: data-dir is set twice")
	check("\nretention: 30", "line 2: --retention")
	check("retention:", "needs a single value")
	check("listen: [a, b]", "needs a single value")
	check("self-monitor: perhaps", "line 1")
	check("retention=30d", "expected YAML")
	check("memory: 4GB\n---\nmemory: 8GB", "second YAML document")
	check("log-level: loud", "--log-level")
	check(`data-dir: ""`, "may be empty")
}

func TestUnits(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{"1h": time.Hour, "90m": 90 * time.Minute, "2w": 14 * day, "1y1d": 366 * day, "off": 0} {
		c, err := parseServe("--retention", text)
		require.NoError(t, err)
		require.Equal(t, age(want), c.Retention)
	}
	for _, text := range []string{"", "0", "0s", "30", "12m", "3M", "-1d", "1.5h", "1000y"} {
		_, err := parseServe("--retention=" + text)
		require.ErrorContains(t, err, "--retention", text)
	}
	for text, want := range map[string]size{"512MB": 512e6, "1.5GB": 15e8, "4GiB": 4 << 30, "2 tb": 2e12} {
		c, err := parseServe("--retention-size", text)
		require.NoError(t, err)
		require.Equal(t, want, c.RetentionSize)
	}
	for _, text := range []string{"", "4096", "4.5 ", "0GB", "1,5GB", "-1GB", "GB", "9EiB", "4 apples"} {
		_, err := parseServe("--retention-size=" + text)
		require.ErrorContains(t, err, "--retention-size", text)
	}
}
