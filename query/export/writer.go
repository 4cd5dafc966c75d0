package export

import (
	"errors"
	"fmt"
	"io"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Format is a text format, by the name that users give it.
type Format string

// The formats. Only JSONLines holds everything.
const (
	JSONLines   Format = "jsonl"
	OpenMetrics Format = "openmetrics"
	CSV         Format = "csv"
	OpenTSDB    Format = "opentsdb"
)

// ContentType returns the media type of f, or "" if there is no such format.
func (f Format) ContentType() string {
	return map[Format]string{
		JSONLines:   "application/x-ndjson",
		OpenMetrics: "application/openmetrics-text; version=1.0.0; charset=utf-8",
		CSV:         "text/csv; charset=utf-8",
		OpenTSDB:    "text/plain; charset=utf-8",
	}[f]
}

// ErrUnsupported marks a sample that the format cannot hold.
var ErrUnsupported = errors.New("export as jsonl, or leave such samples out with --skip-unsupported (skip_unsupported=1)")

const chunkBytes = 128 << 10

// Counts say what an export held.
type Counts struct{ Samples, Exemplars, Skipped int64 }

// A Writer is a Destination that writes text. The caller must End it.
type Writer struct {
	Counts

	out             io.Writer
	format          Format
	skipUnsupported bool
	encoder         encoder

	text    []byte
	held    int // bytes at the end of the text that the encoder may yet change
	written bool
	entry   parcel.Entry
}

// An encoder adds one format to a Writer's text.
type encoder interface {
	add(*parcel.Entry) error
	end()
}

// NewWriter returns a Writer of a valid format. A sample that does not fit the format is an error, unless it is to be skipped.
func NewWriter(out io.Writer, format Format, skipUnsupported bool) *Writer {
	return &Writer{out: out, format: format, skipUnsupported: skipUnsupported}
}

// Begin implements Destination.
func (w *Writer) Begin(h Header) error {
	switch w.format {
	case JSONLines:
		w.encoder = newJSONEncoder(w, h)
	case OpenMetrics:
		w.encoder = newOpenMetricsEncoder(w, h)
	case CSV:
		w.encoder = newCSVEncoder(w, h)
	case OpenTSDB:
		w.encoder = newOpenTSDBEncoder(w)
	}
	return nil
}

// Write implements Destination.
func (w *Writer) Write(parcel []byte) error { return w.entry.Each(parcel, w.encoder.add) }

// End completes the text, or else returns the cause of a failure. Text that has
// been written in part then ends in a line that no format allows.
func (w *Writer) End(cause error) error {
	if cause == nil {
		w.encoder.end()
		_, err := w.out.Write(w.text)
		return err
	}
	if w.written {
		_, _ = fmt.Fprintf(w.out, "%s\nERROR \"the export was cut short\": %q\n", w.text, cause) // the cause is what matters
	}
	return cause
}

// spill writes the text if there is enough of it.
func (w *Writer) spill() error {
	if len(w.text) < chunkBytes {
		return nil
	}
	n := len(w.text) - w.held
	_, err := w.out.Write(w.text[:n])
	w.text, w.written = append(w.text[:0], w.text[n:]...), true
	return err
}

// unsupported accounts for samples of a series that the format cannot hold.
func (w *Writer) unsupported(samples int, what string, set labelset.Set) error {
	if !w.skipUnsupported {
		return fmt.Errorf("%s cannot hold %s, as in the series %.300s: %w", w.format, what, set, ErrUnsupported)
	}
	w.Skipped += int64(samples)
	return nil
}

// keep drops the samples of e that a format of plain numbers has no place for.
// Stale markers go without a word, as they are no measurements. Beyond those and
// histograms, fault may describe what else does not fit.
func (w *Writer) keep(e *parcel.Entry, fault func(sample.Sample) string) (err error) {
	e.Retain(func(i int) bool {
		s, what := e.At(i), ""
		switch {
		case s.IsStale():
			return false
		case s.Kind.IsHistogram():
			what = "a native histogram"
		case fault != nil:
			what = fault(s)
		}
		if what != "" && err == nil {
			err = w.unsupported(1, what, e.Set)
		}
		return what == ""
	})
	return err
}
