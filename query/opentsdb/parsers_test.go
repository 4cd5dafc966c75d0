package opentsdb

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestTimeSpellings(t *testing.T) {
	const now, day = 1_700_006_400_000, 86_400_000
	zone := time.FixedZone("", 3600)
	for spelled, want := range map[string]int64{
		"0": 0, "9999999999": 9_999_999_999_000, "10000000000": 10_000_000_000, "5ms": 5, "1700006400.250": now + 250, "1700006400.5": now + 500,
		"NoW": now, "5ms-ago": now - 5, "1M-ago": now - 60_000, "2w-ago": now - 14*day, "1n-ago": now - 30*day, "1Y-AGO": now - 365*day, "99y-ago": 0,
		"2023/11/15": now - 3_600_000, "2023/11/15 01:00": now, "2023/11/15-01:00:07": now + 7000,
	} {
		got, err := parseTime(spelled, time.UnixMilli(now), zone)
		require.NoError(t, err, spelled)
		require.Equal(t, want, got, spelled)
	}
	for _, spelled := range []string{"", "-1", "17000064000000", "now-1h", "1.5h-ago", "1h30m-ago", "0s-ago", "2023-11-15T00:00:00Z", "2023/13/01", "1.2345"} {
		_, err := parseTime(spelled, time.UnixMilli(now), zone)
		require.Error(t, err, spelled)
	}
}

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"1700006400.25", "3w-ago", "2023/11/15 01:00", "12ms"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spelled string) {
		if millis, err := parseTime(spelled, time.Unix(1_700_000_000, 0), time.UTC); err == nil {
			require.True(t, 0 <= millis && millis <= maxMillis, millis)
		}
	})
}

// FuzzSubQuery requires that a sub-query, in either spelling, means the same once it is echoed as JSON.
func FuzzSubQuery(f *testing.F) {
	f.Add(`sum:rate{counter,,9}:1dc-avg-zero:explicit_tags:m{a=b|c,d=*}{e=regexp(\d{1,2}:)}`)
	f.Add(`{"aggregator":"p99","metric":7,"rate":"true","rateOptions":{"counterMax":1e30},"tags":{"a":"b*"},"filters":[]}`)
	f.Fuzz(func(t *testing.T, spelled string) {
		spelled = strings.ToValidUTF8(spelled, "?")
		q, err := parseSubQuery(spelled, false)
		if err != nil {
			if q = (subQuery{}); json.Unmarshal([]byte(spelled), &q) != nil || len(q.TSUIDs) > 0 {
				return
			}
		}
		c := call{account: new(control.Query)}
		j, err := c.prepare(new(request), &q, sample.Range{})
		if err != nil {
			return
		}
		echoed, err := json.Marshal(q)
		require.NoError(t, err)
		var again subQuery
		require.NoError(t, json.Unmarshal(echoed, &again))
		same, err := c.prepare(new(request), &again, sample.Range{})
		require.NoError(t, err)
		require.Equal(t, j.echo(), same.echo())
	})
}

func FuzzFormula(f *testing.F) {
	f.Add("-(a + 2.5e1) % b >= 1 || !c")
	f.Fuzz(func(t *testing.T, spelled string) {
		if parsed, err := parseFormula(spelled); err == nil {
			require.NotPanics(t, func() { parsed.calculate(make([]float64, len(parsed.variables))) })
		}
	})
}
