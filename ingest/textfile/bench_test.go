package textfile

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/ingest/bulk"
)

func BenchmarkRead(b *testing.B) {
	const samples = 200_000
	const labels = `{cluster="prod-1",cpu="%[1]d",host="host-0001",instance="host-0001:9100",job="node",mode="idle",rack="rack-001"}`
	for _, file := range []struct {
		name, heading, line string
		series              int
	}{
		{"scrapes", "", "node_cpu_seconds_total" + labels + " %v %d\n", 5000},
		{"one scrape", "", "node_cpu_seconds_total" + labels + " %v %d\n", samples},
		{"csv", "metric,cpu,host,job,value,time\n", "node_cpu_seconds_total,%d,host-0001,node,%v,%d\n", 5000},
		{"opentsdb", "", "sys.cpu %[3]d %[2]v cpu=%[1]d host=host-0001 job=node\n", 5000},
	} {
		text, rng := []byte(file.heading), rand.New(rand.NewPCG(1, 1))
		for i := range samples {
			text = fmt.Appendf(text, file.line, i%file.series, float64(rng.IntN(1e7))/100, 1_700_000_000_000+i/file.series*15_000)
		}
		b.Run(file.name, func(b *testing.B) {
			loader := bulk.NewLoader(bulk.Options{Memory: 64 << 20, Send: func(context.Context, []byte) (bulk.Receipt, error) { return bulk.Receipt{}, nil }})
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, Read(b.Context(), bytes.NewReader(text), loader, Options{
					Now:     now,
					Flush:   func(int64) error { return loader.Flush(b.Context(), func(bulk.Receipt) error { return nil }) },
					BadLine: func(_ int64, cause error) { b.Fatal(cause) },
				}))
			}
			require.NoError(b, loader.Wait())
		})
	}
}
