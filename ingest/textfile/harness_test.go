package textfile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

var now = time.UnixMilli(1_800_000_000_000)

// A result is what a file gave: a line of text for each sample, and for each error.
type result struct{ samples, errors []string }

func read(t testing.TB, text string, opts Options) (r result) {
	loader := bulk.NewLoader(bulk.Options{Memory: 4 << 10, Send: func(_ context.Context, packed []byte) (bulk.Receipt, error) {
		return bulk.Receipt{}, new(parcel.Entry).Each(packed, func(e *parcel.Entry) error {
			for i := range e.Len() {
				r.samples = append(r.samples, spell(e, e.At(i)))
			}
			return nil
		})
	}})
	opts.Now, opts.Time = now, now
	opts.Flush = func(int64) error { return loader.Flush(t.Context(), func(bulk.Receipt) error { return nil }) }
	opts.BadLine = func(line int64, cause error) { r.errors = append(r.errors, fmt.Sprint(line, ": ", cause)) }
	if err := Read(t.Context(), strings.NewReader(text), loader, opts); err != nil {
		r.errors = append(r.errors, "stop: "+err.Error())
	}
	require.NoError(t, loader.Wait())
	slices.Sort(r.samples)
	return r
}

func spell(e *parcel.Entry, s sample.Sample) string {
	if e.Family == sample.Notes {
		return string(s.Blob)
	}
	ls := e.Set.Labels()
	series := ls.Get("__name__") + strings.ReplaceAll(ls.DropReserved(func(name string) bool { return name == "__name__" }).String(), ", ", ",")
	value := fmt.Sprint(s.Value)
	switch {
	case s.IsStale():
		value = "stale"
	case s.Kind == sample.Int:
		value = fmt.Sprint(s.Int, "i")
	case s.Kind == sample.Bytes:
		value += labelset.Set(s.Blob).String()
	}
	return fmt.Sprint(series, " ", value, " ", s.Time)
}

// requireRead requires a file to give some lines: samples in order of text, then the start or a part of each error after "!".
func requireRead(t *testing.T, text string, d Dialect, want ...string) {
	t.Helper()
	got := read(t, text, Options{Dialect: d})
	firstError := len(want)
	if i := slices.IndexFunc(want, func(line string) bool { return line[0] == '!' }); i >= 0 {
		firstError = i
	}
	require.Len(t, got.errors, len(want)-firstError, "%q", got.errors)
	for i, pattern := range want[firstError:] {
		require.Regexp(t, "^"+pattern[1:], got.errors[i])
	}
	require.Equal(t, strings.Join(want[:firstError], "\n"), strings.Join(got.samples, "\n"))
}
