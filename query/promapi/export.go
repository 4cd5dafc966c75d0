package promapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzhttp"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/export"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/sample"
)

// ExportHandler returns the handler that streams raw series.
func (a *API) ExportHandler() func(http.ResponseWriter, *http.Request, *regions.Table) {
	return a.handler(exportSeries)
}

func exportSeries(c *call) (reply, error) {
	p := &c.params
	match, format := p.form["match[]"], export.Format(cmp.Or(p.text("format"), string(export.JSONLines)))
	skipUnsupported, inFrames := p.flag("skip_unsupported"), p.flag("frames")
	start, end := p.optionalTime("start", earliest), p.optionalTime("end", latest)
	text := strings.Join(match, " or ")
	p.check("match[]", checkLength(len(text)))
	switch {
	case len(match) == 0:
		p.refuse(errors.New(`no match[] parameter provided: {__name__=~".+"} exports everything`))
	case format.ContentType() == "":
		p.check("format", fmt.Errorf("%.40q is not one of jsonl, openmetrics, csv and opentsdb", format))
	case end.Before(start):
		p.refuse(errors.New("end timestamp must not be before start timestamp"))
	}
	if p.err != nil {
		return reply{}, p.err
	}
	if err := c.start(control.Request{Kind: "export", Text: text, Start: start, End: end, NoTimeout: true}, match...); err != nil {
		return reply{}, err
	}
	selectors, err := parseSelectors(c.api.parser, match)
	if err != nil {
		return reply{}, invalidParam("match[]", err)
	}
	// An open end reaches further than the times that stand for one.
	req := export.Request{Selectors: selectors, Range: sample.AllTime()}
	if start.After(earliest) {
		req.Range.Min = start.UnixMilli()
	}
	if end.Before(latest) {
		req.Range.Max = end.UnixMilli()
	}
	// An export takes one core, at its reader's pace, for as long as hours: it must not keep a query's turn.
	c.query.Evaluated()
	header := map[string]string{"Content-Type": format.ContentType(), "X-Content-Type-Options": "nosniff"}
	if inFrames {
		header["Content-Type"] = export.FramesType
		header[gzhttp.HeaderNoCompression] = "1" // it would double the cost
	}
	return reply{header: header, write: func(w io.Writer) error {
		var dst export.Destination = export.NewWriter(w, format, skipUnsupported)
		if inFrames {
			dst = export.NewFrames(w)
		}
		return dst.End(c.query.Cause(export.Read(c.ctx, c.table, req, format, dst)))
	}}, nil
}
