package tsdb

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/memstore"
	"github.com/halitedb/halite/tsdb/sample"
)

const goldenLogRecord = "0100ff7f" + "06" + "0904016101" + "62" + // address, definitions
	"00" + "02" + "24" + "0902" + "07000000" + "7214f03f" + "40" + "1380"

func TestLogRecord(t *testing.T) {
	set := labelset.AppendLabel(nil, "a", "b")
	w := Write{Samples: &sample.Column{Times: []int64{10, 10, 10}, Values: []float64{1, 1, 1}}, definitions: appendDefinition(nil, 9, set)}
	w.Entries[sample.Samples] = []memstore.Entry{{ID: 9, To: 1}, {ID: 6, From: 1, To: 3}}
	to := Address{1, rowkey.Span{Last: 0x3fff}}
	encoded := appendLogRecord(nil, to, &w)
	require.Equal(t, goldenLogRecord, hex.EncodeToString(encoded))

	var l LogRecord
	require.NoError(t, l.Decode(encoded))
	require.Equal(t, LogRecord{Address: to, definitions: []definition{{9, set}}, entries: w.Entries, samples: *w.Samples}, l)
	require.Error(t, l.Decode(encoded[:len(encoded)-1]))
}

func FuzzLogRecord(f *testing.F) {
	golden, _ := hex.DecodeString(goldenLogRecord)
	f.Add(golden)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var l LogRecord
		if l.Decode(encoded) != nil {
			return
		}
		count := int64(0)
		for _, entries := range l.entries {
			if len(entries) > 0 {
				count += memstore.New().Append(entries, &l.samples)
			}
		}
		require.EqualValues(t, l.samples.Len(), count)
	})
}
