package pull

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/ingest/textfile"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	readPath   = "/api/v1/read"
	exportPath = "/api/v1/export"

	// stallTimeout is how long a source may stay silent.
	stallTimeout = 10 * time.Minute
)

var errStalled = fmt.Errorf("the source has sent nothing for %s", stallTimeout)

// Options say where to read, and what.
type Options struct {
	URL       string // of the database, or of its read or export endpoint
	Selectors []string
	Client    *http.Client
	Header    http.Header
}

// A Source is a database to read from. It is safe for concurrent use.
type Source struct {
	opts     Options
	base     *url.URL
	exports  bool // so remote read is not used
	matchers [][]*labels.Matcher
}

// A StatusError is a source's refusal.
type StatusError struct {
	Status int
	text   string
}

func (e *StatusError) Error() string { return e.text }

// Open finds out which API a database has.
func Open(ctx context.Context, opts Options) (*Source, error) {
	base, err := url.Parse(opts.URL)
	if err != nil {
		return nil, fmt.Errorf("the source's URL is malformed: %w", errors.Unwrap(err)) // without the URL, which may hold a password
	}
	s := &Source{opts: opts, base: base}
	if s.matchers, err = promapi.ParseSelectors(opts.Selectors); err != nil {
		return nil, err
	}
	var reads bool
	base.Path, reads = strings.CutSuffix(strings.TrimRight(base.Path, "/"), readPath)
	if base.Path, s.exports = strings.CutSuffix(base.Path, exportPath); reads || s.exports {
		return s, nil
	}
	response, err := s.export(ctx, sample.Range{Min: 1000, Max: 2000})
	if err == nil {
		s.exports = strings.Contains(response.Header.Get("Content-Type"), "json")
		return s, response.Body.Close()
	}
	if refusal, ok := errors.AsType[*StatusError](err); ok && refusal.Status/100 == 4 && refusal.Status != http.StatusUnauthorized {
		return s, nil
	}
	return nil, err
}

// String names the endpoint that is read, without any password.
func (s *Source) String() string {
	if s.exports {
		return s.endpoint(exportPath).Redacted()
	}
	return s.endpoint(readPath).Redacted()
}

func (s *Source) endpoint(path string) *url.URL {
	u := *s.base
	u.Path += path
	return &u
}

// A Copier takes what a source has.
type Copier struct {
	Loader *bulk.Loader
	Flush  func() error // must flush the loader
	// Invalid gets the cause of each series that cannot be stored.
	Invalid func(cause error)
}

// Copy reads and flushes the samples in a range.
func (s *Source) Copy(ctx context.Context, within sample.Range, to Copier) error {
	if !s.exports {
		return s.remoteRead(ctx, within, to)
	}
	response, err := s.export(ctx, within)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return textfile.Read(ctx, response.Body, to.Loader, textfile.Options{
		Dialect: textfile.Dialect{Format: "jsonl", TimeUnit: "ms"},
		Flush:   func(int64) error { return to.Flush() },
		BadLine: func(_ int64, cause error) { to.Invalid(cause) },
	})
}

func (s *Source) export(ctx context.Context, within sample.Range) (*http.Response, error) {
	form := s.form(within)
	form.Set("max_rows_per_line", "10000")
	return s.get(ctx, exportPath, form)
}

func (s *Source) form(within sample.Range) url.Values {
	// VictoriaMetrics guesses the unit of a number, so only a date is safe.
	spell := func(t int64) []string { return []string{time.UnixMilli(t).UTC().Format("2006-01-02T15:04:05.000Z")} }
	return url.Values{"match[]": s.opts.Selectors, "start": spell(within.Min), "end": spell(within.Max)}
}

// Oldest returns a time before which a range has no selected sample. It is at most
// precision before the first one, or for remote read before the first of any series.
func (s *Source) Oldest(ctx context.Context, within sample.Range, precision time.Duration) (int64, error) {
	empty, end := within.Min-1, within.Max
	for end-empty > precision.Milliseconds() {
		middle := empty + (end-empty)/2
		found, err := s.holdsAny(ctx, sample.Range{Min: empty + 1, Max: middle})
		switch {
		case err != nil:
			return 0, err
		case found:
			end = middle
		default:
			empty = middle
		}
	}
	return empty + 1, nil
}

func (s *Source) holdsAny(ctx context.Context, within sample.Range) (bool, error) {
	form := s.form(within)
	if !s.exports {
		var names []string
		// Prometheus' remote read knows its external labels and its index does not, so a selector could miss.
		form.Del("match[]")
		form.Set("limit", "1")
		err := s.getData(ctx, "/api/v1/label/__name__/values", form, &names)
		return len(names) > 0, err
	}
	form.Set("reduce_mem_usage", "1") // the first samples come at once
	response, err := s.get(ctx, exportPath, form)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	first, err := io.ReadAll(io.LimitReader(response.Body, 1))
	return len(first) > 0, err
}

// Metadata returns the type, help and unit of the metrics that the source knows now.
func (s *Source) Metadata(ctx context.Context) (entries []metadata.Entry, _ error) {
	var byMetric map[string][]metadata.Entry
	err := s.getData(ctx, "/api/v1/metadata", nil, &byMetric)
	for metric, list := range byMetric {
		for _, e := range list {
			e.Metric = metric
			entries = append(entries, e)
		}
	}
	return entries, err
}

func (s *Source) getData(ctx context.Context, path string, form url.Values, data any) error {
	const maxReplyBytes = 64 << 20
	response, err := s.get(ctx, path, form)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&struct{ Data any }{data}); err != nil {
		return fmt.Errorf("%s did not answer as Prometheus does: %w", s.endpoint(path).Redacted(), err)
	}
	return nil
}

func (s *Source) get(ctx context.Context, path string, form url.Values) (*http.Response, error) {
	u, query := s.endpoint(path), s.base.Query()
	maps.Copy(query, form)
	u.RawQuery = query.Encode()
	return s.call(ctx, http.MethodGet, u, http.Header{}, nil)
}

// call returns a successful response, whose body the caller closes.
func (s *Source) call(ctx context.Context, method string, u *url.URL, header http.Header, body []byte) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	watch := &watchedBody{cancel: cancel, timer: time.AfterFunc(stallTimeout, func() { cancel(errStalled) })}
	defer watch.timer.Stop()
	request, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	maps.Copy(header, s.opts.Header)
	response, err := s.opts.Client.Do(request)
	if err != nil {
		cancel(nil)
		return nil, fmt.Errorf("no answer from the source: %w", errors.Unwrap(err))
	}
	watch.ReadCloser, response.Body = response.Body, watch
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 500)) // the status tells enough if the rest is lost
	u.RawQuery = ""
	return nil, &StatusError{response.StatusCode, fmt.Sprintf("%s answered %s: %s", u.Redacted(), response.Status, bytes.TrimSpace(text))}
}

// A watchedBody ends its request if a read stalls. The time between reads does not count.
type watchedBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(stallTimeout)
	defer b.timer.Stop()
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
