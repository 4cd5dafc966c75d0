package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/ingest/pull"
	"github.com/halitedb/halite/tsdb/sample"
)

type liveFlags struct {
	Match []string `sep:"none" placeholder:"SELECTOR" help:"Only the series that match; may be repeated (default: all)."`
	rangeFlags
	Window duration `default:"2h" placeholder:"DURATION" help:"How much time one request asks for (default: ${default})."`

	SourceTenant  string            `placeholder:"ID" help:"The source's tenant, sent as X-Scope-OrgID."`
	SourceHeaders []string          `name:"source-header" sep:"none" placeholder:"'NAME: VALUE'" help:"Another header for the source; may be repeated."`
	Source        sourceCredentials `embed:"" prefix:"source-" envprefix:"HALITE_SOURCE_"`
}

// sourceCredentials are the fields of credentialFlags, for the database that is read.
type sourceCredentials struct {
	Token     string `env:"TOKEN" placeholder:"TOKEN" help:"A bearer token for the source."`
	TokenFile string `env:"TOKEN_FILE" placeholder:"FILE" help:"A file that holds that token."`
	User      string `env:"USER" placeholder:"NAME" help:"The user for the source's basic auth."`
	Password  string `env:"PASSWORD" placeholder:"PASSWORD" help:"That user's password."`
	CAFile    string `env:"CA_FILE" name:"ca-file" placeholder:"FILE" help:"The authorities that verify the source."`
	CertFile  string `env:"CERT_FILE" placeholder:"FILE" help:"A client certificate for the source."`
	KeyFile   string `env:"KEY_FILE" placeholder:"FILE" help:"That certificate's key."`
}

func (f liveFlags) open(ctx context.Context, url string) (*pull.Source, error) {
	header := http.Header{}
	for _, line := range f.SourceHeaders {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, errors.New(`a --source-header is not written as "Name: value"`)
		}
		header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if f.SourceTenant != "" {
		header.Set("X-Scope-OrgID", f.SourceTenant)
	}
	authorization, err := credentialFlags(f.Source).authorization(nil)
	config, tlsErr := credentialFlags(f.Source).tlsConfig()
	if err = cmp.Or(err, tlsErr); err != nil {
		return nil, fmt.Errorf("the source's credentials, whose flags start with --source: %w", err)
	}
	if authorization != "" {
		header.Set("Authorization", authorization)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	// A redirect would take the headers to another host, and turn a POST into a GET.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	selectors := f.Match
	if len(selectors) == 0 {
		selectors = []string{everySeries}
	}
	return pull.Open(ctx, pull.Options{URL: url, Selectors: selectors, Client: client, Header: header})
}

// A liveMark says that all samples from Start up to Next, but not that, are durable.
type liveMark struct {
	Start, Next int64
	tally
}

// A migration copies a range in windows, several at once.
type migration struct {
	*importer
	source *pull.Source
	within sample.Range

	mu       sync.Mutex // also guards the importer
	untaken  int64      // where the next window starts
	finished map[int64]finishedWindow
}

// A finishedWindow waits for those before it.
type finishedWindow struct {
	next int64
	tally
}

func (im *importer) readDatabase(ctx context.Context) (tally, error) {
	source, err := im.Live.open(ctx, im.Sources[0])
	if err != nil {
		return tally{}, err
	}
	m := &migration{importer: im, source: source, finished: map[int64]finishedWindow{}}
	if err := m.plan(ctx); err != nil {
		return tally{}, err
	}
	workers, workCtx := errgroup.WithContext(ctx)
	for range im.Parallel {
		workers.Go(func() error { return m.work(workCtx) })
	}
	if err := workers.Wait(); err != nil {
		return tally{}, err
	}
	return im.journal.Live.tally, m.copyMetadata(ctx)
}

// plan settles the range, less what an earlier run has copied.
func (m *migration) plan(ctx context.Context) (err error) {
	now := time.Now()
	if m.within, err = m.Live.within(now); err != nil {
		return err
	}
	if m.Live.End == nil {
		m.within.Max = now.UnixMilli()
	}
	journal := m.openJournal(m.source.String(), m.Live.Match, m.Live.SourceTenant, m.Live.SourceHeaders)
	start := m.within.Min
	switch mark := journal.Live; {
	case mark != nil && mark.Start <= start && start <= mark.Next:
		m.within.Min = mark.Next
		m.say("Going on where an earlier run stopped; --restart reads it all again.")
	case start == math.MinInt64:
		if m.within.Min, err = m.oldest(ctx, 1); err != nil {
			return fmt.Errorf("cannot tell where the history begins (--start or --since can say): %w", err)
		}
		fallthrough
	default:
		journal.Live = &liveMark{Start: start, Next: m.within.Min}
	}
	m.journal, m.untaken = journal, m.within.Min
	m.progress.ofTime = true
	m.say("Reading %s from %s.", spellRange(m.within), m.source)
	return nil
}

func (m *migration) oldest(ctx context.Context, from int64) (int64, error) {
	return m.source.Oldest(ctx, sample.Range{Min: from, Max: m.within.Max}, time.Duration(m.Live.Window))
}

func spellRange(r sample.Range) string {
	return time.UnixMilli(r.Min).UTC().Format(time.RFC3339) + " to " + time.UnixMilli(r.Max).UTC().Format(time.RFC3339)
}

// take returns the next window, which is aligned as Prometheus' blocks are. It is empty after the last.
func (m *migration) take() sample.Range {
	m.mu.Lock()
	defer m.mu.Unlock()
	length, start := time.Duration(m.Live.Window).Milliseconds(), m.untaken
	m.untaken += length - (start%length+length)%length
	return sample.Range{Min: start, Max: min(m.untaken-1, m.within.Max)}
}

func (m *migration) work(ctx context.Context) error {
	const emptyBeforeSearch = 8
	loader, empty := m.newLoader(1), 0
	for window := m.take(); !window.IsEmpty(); window = m.take() {
		var failedAt time.Time
		copied, err := backoff.Retry(ctx, func() (tally, error) {
			copied, err := m.copy(ctx, window, loader)
			// Patience counts from the first failure, as a window may take longer than that to read.
			if failedAt = cmp.Or(failedAt, time.Now()); err != nil && (isFinal(err) || time.Since(failedAt) >= m.Patience) {
				err = backoff.Permanent(err)
			}
			return copied, err
		}, append(m.retries(), backoff.WithMaxElapsedTime(0))...)
		if err != nil {
			return fmt.Errorf("copying %s: %w", spellRange(window), err)
		}
		m.finish(window, copied)
		// One stray sample may lie years before the rest. A user who gives a start may not trust the search.
		if empty++; copied != (tally{}) {
			empty = 0
		} else if empty%emptyBeforeSearch == 0 && m.Live.Start == nil && m.Live.Since == 0 {
			m.skipGap(ctx, window.Max+1)
		}
	}
	return nil
}

// skipGap passes over the windows from some time on that have no sample. If it cannot tell, they are read one by one.
func (m *migration) skipGap(ctx context.Context, from int64) {
	next, err := m.oldest(ctx, from)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil && next > m.untaken {
		m.finished[m.untaken], m.untaken = finishedWindow{next: next}, next
	}
}

func isFinal(err error) bool {
	refusal, isRefusal := errors.AsType[*pull.StatusError](err)
	_, isSend := errors.AsType[sendError](err)
	return isSend || errors.Is(err, pull.ErrMalformed) || isRefusal && !mayPass(refusal.Status)
}

func (m *migration) copy(ctx context.Context, window sample.Range, loader *bulk.Loader) (copied tally, _ error) {
	loader.Discard() // what a failed attempt has left
	err := m.source.Copy(ctx, window, pull.Copier{
		Loader: loader,
		Flush: func() error {
			return loader.Flush(ctx, func(r bulk.Receipt) error {
				copied.Add(r)
				return nil
			})
		},
		Invalid: func(cause error) {
			m.mu.Lock()
			defer m.mu.Unlock()
			copied.Errors++
			m.complain("%s: %v", spellRange(window), cause)
		},
	})
	err = cmp.Or(loader.Wait(), err)
	return copied, err
}

func (m *migration) finish(window sample.Range, copied tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.finished[window.Min] = finishedWindow{window.Max + 1, copied}
	mark := m.journal.Live
	for w, ok := m.finished[mark.Next]; ok; w, ok = m.finished[mark.Next] {
		delete(m.finished, mark.Next)
		mark.Next = w.next
		mark.add(w.tally)
	}
	m.journal.note()
	m.progress.update(mark.Next-m.within.Min, m.within.Max+1-m.within.Min)
}

func (m *migration) copyMetadata(ctx context.Context) error {
	entries, err := m.source.Metadata(ctx)
	if err != nil {
		m.say("The metrics' types and help texts are not copied: %v", err)
		return ctx.Err()
	}
	loader := m.newLoader(1)
	for _, e := range entries {
		loader.Describe(e)
	}
	err = loader.Flush(ctx, func(r bulk.Receipt) error {
		if r.Cause != "" {
			m.say("Some types and help texts are not copied: %s", r.Cause)
		}
		return nil
	})
	return cmp.Or(err, loader.Wait())
}
