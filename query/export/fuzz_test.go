package export

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzReadFrames(f *testing.F) {
	var seed bytes.Buffer
	frames := NewFrames(&seed)
	require.NoError(f, errors.Join(frames.Begin(Header{}), frames.Write([]byte("parcel")), frames.End(nil)))
	f.Add(seed.Bytes())
	f.Add([]byte("H\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var passed bytes.Buffer
		if dst := NewFrames(&passed); ReadFrames(bytes.NewReader(data), dst) == nil {
			require.NoError(t, dst.End(nil))
			require.NoError(t, ReadFrames(&passed, NewFrames(new(bytes.Buffer))))
		}
		_, payload, _ := readFrame(bytes.NewReader(data), nil)
		require.Less(t, cap(payload), 4096+4*len(data), "a length that lies costs nothing")
	})
}
