package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 30, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"now":                         "2026-03-01T12:30:00Z",
		"now-1h30m":                   "2026-03-01T11:00:00Z",
		"-2d":                         "2026-02-27T12:30:00Z",
		"2h ago":                      "2026-03-01T10:30:00Z",
		"Yesterday":                   "2026-02-28T00:00:00Z",
		"2026-01-02":                  "2026-01-02T00:00:00Z",
		"2026-01-02 03:04":            "2026-01-02T03:04:00Z",
		"2026-01-02 03:04:05.5+01:00": "2026-01-02T02:04:05.5Z",
		"2026-01-02 03:04:05 UTC":     "2026-01-02T03:04:05Z",
		"2026-01-02 03:04:05 +0100":   "2026-01-02T02:04:05Z",
		"2 Jan 2026":                  "2026-01-02T00:00:00Z",
		"-60":                         "1969-12-31T23:59:00Z",
	} {
		got, err := parseInstant(text, now)
		require.NoError(t, err, text)
		require.Equal(t, want, got.UTC().Format(time.RFC3339Nano), text)
	}
	for _, text := range []string{"", "2h", "01/02/2026", "2026", "1772368200000", "now-"} {
		_, err := parseInstant(text, now)
		require.Error(t, err, text)
	}
}
