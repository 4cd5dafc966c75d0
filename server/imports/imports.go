// Package imports serves the routes that take history: files as they are, and the parcels of "halite import".
package imports

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"

	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/ingest/textfile"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
)

const (
	// Two files of a table are read at once, and one more for each fileMemory that the requests have.
	fileMemory   = 256 << 20
	maxLineBytes = 10 << 20
	// A file takes no turn until this much of it has come, so that small slow uploads hold up nobody.
	firstBytes = 64 << 10

	lanes          = 2
	patience       = 30 * time.Second // with a sender that stalls, for a turn, and with a table that pushes back
	maxListedLines = 100
)

var errBusy = fmt.Errorf("other files are being imported: %w", ingest.ErrRetry)

// A Handler serves imports for any number of tables.
type Handler struct {
	sink         *ingest.Sink
	turns        *semaphore.Weighted // one more than a table may take, so that it cannot hold up the others
	turnsOfTable int64
	tables       sync.Map // from a name to the *semaphore.Weighted of its turns
	loaderMemory int
}

// NewHandler returns a Handler in which the files of one table take about so much memory together.
func NewHandler(sink *ingest.Sink, memory int64) *Handler {
	turns := 2 + memory/fileMemory
	return &Handler{sink: sink, turns: semaphore.NewWeighted(turns + 1), turnsOfTable: turns, loaderMemory: int(memory / turns)}
}

// Parcel stores a parcel, and answers with its receipt.
func (h *Handler) Parcel(w http.ResponseWriter, r *http.Request, table *regions.Table) {
	var receipt bulk.Receipt
	body, err := h.sink.Budget.Of(table).ReadBody(r)
	if err == nil {
		defer body.Release()
		receipt, err = bulk.Store(r.Context(), h.sink, table, body.Bytes)
	}
	if err != nil {
		reply.Refuse(w, err)
		return
	}
	reply.Data(w, receipt)
}

// An outcome is what became of a file.
type outcome struct {
	bulk.Receipt
	BadLines int64     `json:"badLines"`
	Errors   []badLine `json:"errors,omitempty"` // the first of those
}

type badLine struct {
	Line  int64  `json:"line"`
	Error string `json:"error"`
}

// File stores a file of any size. It answers 200 only if all of it is durable.
func (h *Handler) File(w http.ResponseWriter, r *http.Request, table *regions.Table) {
	var answer reply.Envelope[outcome]
	err := h.read(w, r, table, &answer)
	switch o := answer.Data; {
	case err != nil:
	case o.BadLines > 0:
		err = fmt.Errorf("line %d: %s; bad lines: %d; the rest is stored", o.Errors[0].Line, o.Errors[0].Error, o.BadLines)
	case o.Cause != "":
		err = fmt.Errorf("refused %d samples and stored the rest; the first: %s", o.Refused, o.Cause)
	}
	if err != nil {
		answer.Error = err.Error()
		reply.Failure(w, failure.Of(err, failure.Invalid), answer)
		return
	}
	reply.Success(w, answer)
}

func (h *Handler) read(w http.ResponseWriter, r *http.Request, table *regions.Table, answer *reply.Envelope[outcome]) error {
	ctx, o := r.Context(), &answer.Data
	opts, loading, err := parseOptions(r)
	if err != nil {
		return err
	}
	body := bufio.NewReaderSize(patientBody{r.Body, http.NewResponseController(w)}, firstBytes)
	if _, err := body.Peek(firstBytes); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	own, _ := h.tables.LoadOrStore(table.Name(), semaphore.NewWeighted(h.turnsOfTable))
	for _, turns := range []*semaphore.Weighted{own.(*semaphore.Weighted), h.turns} {
		if turns.Acquire(waiting, 1) != nil {
			return errBusy
		}
		defer turns.Release(1)
	}

	loading.Lanes, loading.Memory = lanes, h.loaderMemory
	loading.Send = func(ctx context.Context, parcel []byte) (bulk.Receipt, error) { return h.store(ctx, table, parcel) }
	loader := bulk.NewLoader(loading)
	opts.Flush = func(int64) error {
		return loader.Flush(ctx, func(r bulk.Receipt) error {
			o.Add(r)
			return nil
		})
	}
	opts.BadLine = func(line int64, cause error) {
		if o.BadLines++; o.BadLines <= maxListedLines {
			o.Errors = append(o.Errors, badLine{line, cause.Error()})
		}
	}
	opts.Note = func(text string) { answer.Infos = append(answer.Infos, text) }
	err = textfile.Read(ctx, body, loader, opts)
	return cmp.Or(loader.Wait(), err)
}

// store waits out a table that pushes back, as the sender could only start over.
func (h *Handler) store(ctx context.Context, table *regions.Table, parcel []byte) (bulk.Receipt, error) {
	return backoff.Retry(ctx, func() (bulk.Receipt, error) {
		receipt, err := bulk.Store(ctx, h.sink, table, parcel)
		if err != nil && !errors.Is(err, regions.ErrUnavailable) {
			err = backoff.Permanent(err)
		}
		return receipt, err
	}, backoff.WithMaxElapsedTime(patience))
}

var parameters = []string{
	"format", "time_unit", "time", "label", "metric", "time_column", "value_columns", "label_columns", "time_zone", "date_order", "decimal",
}

func parseOptions(r *http.Request) (opts textfile.Options, loading bulk.Options, _ error) {
	form, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return opts, loading, err
	}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		return opts, loading, errors.New("the body must be the file itself, not a form: with curl, use --data-binary @FILE or -T FILE -X POST")
	}
	// A misspelt time zone or label would store wrong data without a word.
	for name := range form {
		if !slices.Contains(parameters, name) {
			return opts, loading, fmt.Errorf("the parameter %.40q is not one of %s", name, strings.Join(parameters, ", "))
		}
	}
	list := func(name string) []string {
		return strings.FieldsFunc(strings.Join(form[name], ","), func(r rune) bool { return r == ',' })
	}
	now := time.Now()
	opts = textfile.Options{Time: now, Now: now, MaxLineBytes: maxLineBytes, Dialect: textfile.Dialect{
		Format: form.Get("format"), TimeUnit: form.Get("time_unit"), Metric: form.Get("metric"),
		TimeColumn: form.Get("time_column"), ValueColumns: list("value_columns"), LabelColumns: list("label_columns"),
		TimeZone: form.Get("time_zone"), DateOrder: form.Get("date_order"), Decimal: form.Get("decimal"),
	}}
	if form.Has("time") {
		opts.Time, err = promapi.ParseTime(form.Get("time"))
	}
	if err == nil {
		loading.Labels, err = bulk.ParseLabels(form["label"])
	}
	return opts, loading, cmp.Or(err, opts.Check())
}

// A patientBody may take any time to arrive, as long as it keeps coming.
type patientBody struct {
	body       io.Reader
	controller *http.ResponseController
}

func (b patientBody) Read(p []byte) (int, error) {
	_ = b.controller.SetReadDeadline(time.Now().Add(patience)) // without it, the server's own deadline holds
	n, err := b.body.Read(p)
	if errors.Is(err, io.EOF) {
		_ = b.controller.SetReadDeadline(time.Time{}) // one that passed would cancel the request
	} else if err != nil {
		err = fmt.Errorf("the body broke off (%w): %w", err, ingest.ErrRetry)
	}
	return n, err
}
