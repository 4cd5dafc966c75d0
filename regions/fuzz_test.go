package regions

import (
	"bufio"
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
)

// FuzzVerdicts reads another server's reply to a forwarded write.
func FuzzVerdicts(f *testing.F) {
	f.Add([]byte{answerFrame, 9, 0, 0, 0, 7, 0, 0, 5, 1, 0, 1, 'x', 0, successFrame})
	f.Add([]byte{failureFrame, 3})
	opts, err := Options{}.complete()
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, reply []byte) {
		table := &Table{store: &Store{opts: opts}, cache: seriesCache{bytes: new(atomic.Int64)}}
		table.schema.Store(new(compiledSchema))
		var batch Batch
		batch.Add(sample.Samples, nil, sample.Sample{})
		batch.Add(sample.Samples, []byte("x"), sample.Sample{})
		w := writeScratch{batch: &batch, series: batch.Series, places: make([]place, 2)}
		entries := []awayEntry{{Entry: memstore.Entry{To: 1}}, {Entry: memstore.Entry{From: 1, To: 2, Tag: 1}}}

		call := farCall{reply: bufio.NewReader(bytes.NewReader(reply)), settle: func() {}}
		if outcomes, err := call.outcomes(1); err == nil && table.settle(&w, entries, outcomes[0].verdicts) == nil {
			require.Equal(t, len(entries), w.written.Samples+w.written.Refused)
		}
	})
}
