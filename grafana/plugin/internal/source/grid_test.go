package source

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/stretchr/testify/require"
)

func queryOver(from time.Time, span, interval time.Duration, points int64) *query {
	return &query{DataQuery: backend.DataQuery{TimeRange: backend.TimeRange{From: from, To: from.Add(span)}, Interval: interval, MaxDataPoints: points}}
}

func TestEveryGridIsAlignedAndWithinTheServersLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		span := time.Duration(random.Int64N(1<<random.IntN(40))) * time.Millisecond
		q := queryOver(time.UnixMilli(random.Int64N(1<<42)-1<<40), span, time.Duration(random.IntN(2000))*time.Millisecond, random.Int64N(50_000))
		g, err := gridOf(q, time.Millisecond)
		require.NoError(t, err)
		require.GreaterOrEqual(t, g.step, q.Interval)
		require.LessOrEqual(t, int(g.end.Sub(g.start)/g.step), 11_000)
		for asked, aligned := range map[time.Time]time.Time{q.TimeRange.From: g.start, q.TimeRange.To: g.end} {
			require.Zero(t, aligned.UnixMilli()%g.step.Milliseconds())
			require.WithinRange(t, asked, aligned, aligned.Add(g.step-1))
		}
	}
}

func TestMacros(t *testing.T) {
	check := func(minStep string, interval time.Duration, want string) {
		t.Helper()
		q := queryOver(time.Unix(0, 0), time.Hour, interval, 0)
		q.MinStep = minStep
		g, err := gridOf(q, 15*time.Second)
		require.NoError(t, err)
		require.Equal(t, want+" 3600s 3600000 $__intervals", g.expand("$__interval ${__interval_ms} $__rate_interval $__range $__range_ms $__intervals"))
	}
	check("", time.Second, "15s 15000 60s")
	check("", 5*time.Minute, "300s 300000 315s")
	check("${__interval}", time.Second, "15s 15000 60s")
	check("1m", time.Second, "60s 60000 240s")
	check("500ms", 0, "500ms 500 2s")
}
