package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/halitedb/halite/query/export"
)

const everySeries = `{__name__=~".+"}`

var formatsByEnding = map[string]export.Format{".csv": export.CSV, ".om": export.OpenMetrics, ".openmetrics": export.OpenMetrics}

type exportCommand struct {
	Selectors []string `arg:"" optional:"" name:"selector" sep:"none" help:"Series selectors, such as 'up{job=\"node\"}' (default: all series)."`
	tableFlags
	rangeFlags
	Format          export.Format `short:"o" enum:"jsonl,openmetrics,csv,opentsdb," default:"" placeholder:"FORMAT" help:"One of jsonl, openmetrics, csv and opentsdb (default: by the file's ending, or else jsonl)."`
	File            string        `short:"f" placeholder:"PATH" help:"Write to a file, which appears only once it is complete. A name that ends in .gz is compressed."`
	SkipUnsupported bool          `help:"Leave out the samples that the format cannot hold, such as native histograms in CSV, rather than fail."`
}

func (*exportCommand) Help() string {
	return `Only jsonl holds everything, and "halite import" gives back every bit of it. ` + timeHelp + `

Examples:

    halite export --file all.jsonl.gz
    halite export 'node_load1{job="node"}' --since 7d -o csv`
}

func (c *exportCommand) Run(ctx context.Context, console console) error {
	began := time.Now()
	within, err := c.within(began)
	if err != nil {
		return err
	}
	if c.File == "-" {
		c.File = ""
	}
	name, zipped := strings.CutSuffix(strings.ToLower(c.File), ".gz")
	format := cmp.Or(c.Format, formatsByEnding[filepath.Ext(name)], export.JSONLines)
	form := url.Values{"match[]": c.Selectors, "format": {string(format)}, "frames": {"1"}}
	if setRange(form, within); len(c.Selectors) == 0 {
		form.Set("match[]", everySeries)
	}
	frames, err := c.open(ctx, call{method: http.MethodPost, path: "export", table: c.Table, form: form})
	if err != nil {
		return err
	}
	defer frames.Close()

	progress := newProgress(console.err, "Exporting")
	var counts export.Counts
	write := func(out io.Writer) error {
		if c.File != "" {
			out = &meteredWriter{Writer: out, progress: progress}
		}
		w := export.NewWriter(out, format, c.SkipUnsupported)
		defer func() { counts = w.Counts }()
		return w.End(export.ReadFrames(frames, w))
	}
	if c.File == "" {
		err = write(console.out)
	} else {
		err = writeWhole(c.File, zipped, write)
	}
	if progress.end(); err != nil {
		return fmt.Errorf("the export is incomplete: %w", cmp.Or(context.Cause(ctx), err))
	}
	fmt.Fprintf(console.err, "Exported %s in %s.\n", samplesAndExemplars(counts.Samples, counts.Exemplars), time.Since(began).Round(time.Millisecond))
	if counts.Skipped > 0 {
		fmt.Fprintf(console.err, "Left out %s that %s cannot hold.\n", plural(counts.Skipped, "sample"), format)
	}
	return nil
}

// writeWhole replaces a file with all that write gives, or else leaves it as it was.
func writeWhole(path string, zipped bool, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file, so it cannot be replaced: redirect standard output to it", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	if zipped {
		zip := gzip.NewWriter(file)
		err = cmp.Or(write(zip), zip.Close())
	} else {
		err = write(file)
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

type meteredWriter struct {
	io.Writer
	progress *progress
	bytes    int64
}

func (m *meteredWriter) Write(p []byte) (int, error) {
	m.bytes += int64(len(p))
	m.progress.update(m.bytes, unknownTotal)
	return m.Writer.Write(p)
}
