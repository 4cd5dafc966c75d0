package notes

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzAnnotation checks that whatever a stored note decodes to survives being stored again.
func FuzzAnnotation(f *testing.F) {
	f.Add([]byte(`{"tsuid":"000001000001000001","startTime":5,"endTime":9,"description":"d","notes":"<\u00e9>","custom":{"k":"v"}}`))
	f.Add([]byte(`{"startTime":1700000000000,"custom":null}`))
	f.Add([]byte("{\"notes\":\"\xff\",\"custom\":{}}"))
	f.Add([]byte(`{"startTime":"soon"`))
	f.Fuzz(func(t *testing.T, blob []byte) {
		stored, err := decodeAnnotation(t.Context(), noteOf(0, blob))
		if err != nil {
			return
		}
		edit := Edit{stored, AllFields}
		blob, err = json.Marshal(edit.applyTo(Annotation{Notes: "replaced"}))
		require.NoError(t, err)
		again, err := decodeAnnotation(t.Context(), noteOf(0, blob))
		require.NoError(t, err)
		require.Equal(t, stored, again)
	})
}
