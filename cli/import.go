package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/halitedb/halite/ingest/bulk"
	"github.com/halitedb/halite/ingest/textfile"
)

// listedErrors is how many bad lines are shown, unless the user asks for all.
const listedErrors = 100

type importCommand struct {
	Sources []string `arg:"" name:"source" sep:"none" help:"Files, - for standard input, or the URL of one database."`
	tableFlags
	Labels    []string      `name:"label" sep:"none" placeholder:"NAME=VALUE" help:"Set a label on every series; an empty value removes it."`
	Parallel  count         `default:"4" placeholder:"N" help:"Requests in flight at once (default: ${default})."`
	Patience  time.Duration `default:"2m" placeholder:"DURATION" help:"How long to retry a request that fails for a passing reason (default: ${default})."`
	Restart   bool          `help:"Start from the beginning, though an earlier run was interrupted."`
	AllErrors bool          `help:"List every bad line, not only the first 100."`

	Dialect dialectFlags `embed:"" group:"From files:"`
	Time    *instant     `group:"From files:" placeholder:"TIME" help:"The time of samples that have none (default: when the file was last changed)."`
	Live    liveFlags    `embed:"" group:"From a database:"`
}

// dialectFlags are the fields of a textfile.Dialect.
type dialectFlags struct {
	Format       string   `placeholder:"FORMAT" help:"One of prometheus, openmetrics, jsonl, csv and opentsdb (default: by the content)."`
	TimeUnit     string   `placeholder:"UNIT" help:"What times that are numbers count: s, ms, us or ns."`
	Metric       string   `placeholder:"NAME" help:"CSV: the metric's name, if no column has it."`
	TimeColumn   string   `placeholder:"NAME" help:"CSV: the column of times."`
	ValueColumns []string `placeholder:"NAME" help:"CSV: the columns of values."`
	LabelColumns []string `placeholder:"NAME" help:"CSV: the columns of labels (default: all others)."`
	TimeZone     string   `placeholder:"ZONE" help:"CSV: the zone of dates that name none, such as Europe/Berlin (default: UTC)."`
	DateOrder    string   `placeholder:"ORDER" help:"CSV: day-first or month-first, for dates such as 01/02/2026."`
	Decimal      string   `placeholder:"MARK" help:"CSV: point or comma, for values such as 1,234."`
}

func (*importCommand) Help() string {
	return `A bad line is reported and the rest goes in; the exit status is then 1. An import is safe to repeat, ` +
		`and one that was interrupted goes on where it stopped when it is run again. ` + timeHelp + `

Examples:

    halite import http://prometheus:9090
    halite import https://mimir/prometheus --source-tenant team-a --since 30d
    halite import metrics.om dump.jsonl.gz
    halite import readings.csv --metric temperature_celsius`
}

func isURL(source string) bool {
	return strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://")
}

func (c *importCommand) Validate() error {
	switch isLive := slices.ContainsFunc(c.Sources, isURL); {
	case isLive && len(c.Sources) > 1:
		return errors.New("import from one database at a time, and not together with files")
	case !isLive && (len(c.Live.Match) > 0 || c.Live.rangeFlags != rangeFlags{}):
		return errors.New("--match, --start, --since and --end are for a database: a file is imported whole")
	}
	if _, err := bulk.ParseLabels(c.Labels); err != nil {
		return err
	}
	return textfile.Dialect(c.Dialect).Check()
}

// An importer is one run of the command.
type importer struct {
	*importCommand
	console  console
	progress *progress
	journal  *journal
	listed   int
}

// A tally is what has become of some input.
type tally struct {
	bulk.Receipt
	Errors int64 // bad lines, and the like
}

func (t *tally) add(o tally) {
	t.Add(o.Receipt)
	t.Errors += o.Errors
}

func (c *importCommand) Run(ctx context.Context, console console) error {
	began := time.Now()
	// A server that is not there at all is not worth waiting for.
	if _, err := c.post(ctx, nil); err != nil {
		return err
	}
	im := &importer{importCommand: c, console: console, progress: newProgress(console.err, "Importing")}
	read := im.readFiles
	if isURL(c.Sources[0]) {
		read = im.readDatabase
	}
	total, err := read(ctx)
	im.progress.end()
	if err != nil {
		return im.journal.keep(ctx, err)
	}
	im.journal.remove()
	fmt.Fprintf(console.out, "Imported %s in %s.\n", samplesAndExemplars(total.Samples, total.Exemplars), time.Since(began).Round(time.Millisecond))
	var faults []string
	if total.Errors > 0 {
		faults = append(faults, plural(total.Errors, "error")+" in the input")
	}
	if total.Cause != "" {
		faults = append(faults, fmt.Sprintf("the server refused %s (%s)", plural(total.Refused, "sample"), total.Cause))
	}
	if len(faults) > 0 {
		return fmt.Errorf("%s; the rest is stored", strings.Join(faults, ", and "))
	}
	return nil
}

func samplesAndExemplars(samples, exemplars int64) string {
	if exemplars == 0 {
		return plural(samples, "sample")
	}
	return plural(samples, "sample") + " and " + plural(exemplars, "exemplar")
}

func plural(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func (im *importer) newLoader(lanes int) *bulk.Loader {
	labels, _ := bulk.ParseLabels(im.Labels) // Validate has seen them
	return bulk.NewLoader(bulk.Options{Send: im.send, Lanes: lanes, Labels: labels})
}

// A sendError is a failure of Halite, not of the source.
type sendError struct{ error }

func (im *importer) send(ctx context.Context, parcel []byte) (bulk.Receipt, error) {
	receipt, err := backoff.Retry(ctx, func() (bulk.Receipt, error) {
		receipt, err := im.post(ctx, parcel)
		if refusal, ok := errors.AsType[*callError](err); ok && !mayPass(refusal.status) {
			err = backoff.Permanent(err)
		}
		return receipt, err
	}, im.retries()...)
	if err != nil {
		return receipt, sendError{err}
	}
	return receipt, nil
}

func (im *importer) retries() []backoff.RetryOption {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 5*time.Second
	return []backoff.RetryOption{backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(max(im.Patience, 1))}
}

// mayPass reports that a request is worth repeating after a status, which is 0 if there was no answer.
func mayPass(status int) bool {
	return status == 0 || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

func (c *importCommand) post(ctx context.Context, parcel []byte) (bulk.Receipt, error) {
	body, err := c.fetch(ctx, call{method: http.MethodPost, path: "import/parcel", table: c.Table, body: parcel})
	if err != nil {
		return bulk.Receipt{}, err
	}
	answer, err := unwrap[bulk.Receipt](body)
	return answer.Data, err
}

// say prints a line above the progress bar.
func (im *importer) say(format string, args ...any) {
	im.progress.clear()
	fmt.Fprintln(im.console.err, printable(fmt.Sprintf(format, args...)))
}

// complain is say for a fault in the input, of which there may be millions.
func (im *importer) complain(format string, args ...any) {
	if im.listed++; im.listed <= listedErrors || im.AllErrors {
		im.say(format, args...)
	} else if im.listed == listedErrors+1 {
		im.say("Further errors are only counted; --all-errors lists them.")
	}
}
