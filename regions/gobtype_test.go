package regions

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

// Servers of two releases have different types, and so different descriptions, for one coprocessor.
func TestGobValuesOfSeveralSendersAreToldApart(t *testing.T) {
	type older struct{ Name string }
	type newer struct {
		Counts []int
		Name   string
	}
	var olders gobType[older]
	var newers, receiver gobType[newer]
	for range 3 {
		var first, second bytes.Buffer
		want := []newer{{Name: "a"}, {Counts: []int{1}, Name: "b"}, {}, {}}
		require.NoError(t, olders.write(&first, nil, true, &older{"a"}))
		require.NoError(t, newers.write(&second, nil, true, &want[1]))
		require.NoError(t, olders.write(&first, nil, false, &older{}))
		require.NoError(t, newers.write(&second, nil, false, &newer{}))

		streams, descriptions, got := []*bytes.Buffer{&first, &second}, make([][]byte, 2), make([]newer, len(want))
		for i := range got {
			require.NoError(t, receiver.read(streams[i%2], &descriptions[i%2], &got[i]))
		}
		require.Equal(t, want, got)
		require.Error(t, receiver.read(bytes.NewReader([]byte{3, 0xff, 0xff, 0xff}), &descriptions[0], new(newer)))
	}
}
