package pull

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestOldestWithASelectorOfExternalLabels(t *testing.T) {
	first := time.UnixMilli(1_700_000_000_000)
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		names := ""
		if end, _ := promapi.ParseTime(r.FormValue("end")); !end.Before(first) && !r.Form.Has("match[]") {
			names = `"up"`
		}
		fmt.Fprintf(w, `{"data": [%s]}`, names)
	}))
	defer prometheus.Close()
	source, err := Open(t.Context(), Options{URL: prometheus.URL + readPath, Selectors: []string{`{cluster="prod"}`}, Client: prometheus.Client()})
	require.NoError(t, err)
	oldest, err := source.Oldest(t.Context(), sample.Range{Min: 1, Max: 1_800_000_000_000}, time.Hour)
	require.NoError(t, err)
	require.WithinRange(t, time.UnixMilli(oldest), first.Add(-time.Hour), first)
}
