package opentsdb

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"

	"github.com/halitedb/halite/query/opentsdb/protocol"
)

// maxRequestBytes limits the query string and the decompressed body of a call.
const maxRequestBytes = 1 << 20

// read takes in the query string and the body.
func (c *call) read() (err error) {
	if c.params, err = url.ParseQuery(c.request.URL.RawQuery); err != nil {
		return err
	}
	if c.params.Has("method_override") {
		return badRequest("method_override is not supported: use the HTTP method itself")
	}
	if c.request.ContentLength == 0 || c.request.Method == http.MethodGet {
		return nil
	}
	body, status, err := c.api.Queries.ReadBody(c.writer, c.request)
	if err != nil {
		return protocol.Errorf(status, "%s", err)
	}
	var decoded io.Reader = bytes.NewReader(body)
	switch encoding := strings.ToLower(c.request.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip", "x-gzip":
		decoded, err = gzip.NewReader(decoded)
	case "deflate":
		decoded, err = zlib.NewReader(decoded)
	default:
		return protocol.Errorf(http.StatusUnsupportedMediaType, "Unsupported Content-Encoding %.100q: use gzip or deflate", encoding)
	}
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(decoded, maxRequestBytes+1))
	}
	if len(body) > maxRequestBytes {
		return protocol.Errorf(http.StatusRequestEntityTooLarge, "The body is over the limit of %d bytes", maxRequestBytes)
	}
	c.body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	return err
}

// hasBody reports that the call is spelled in JSON, and not in its query string.
func (c *call) hasBody() bool {
	return len(c.body) > 0 || c.request.Method == http.MethodPost && len(c.params) == 0
}

func (c *call) decode(into any) error {
	if len(c.body) == 0 {
		return protocol.NoContent()
	}
	if err := json.Unmarshal(c.body, into); err != nil {
		return protocol.BadJSON(err)
	}
	return nil
}

// number returns a parameter, or a default if it is absent or empty.
func (c *call) number(name string, otherwise integer) (integer, error) {
	if err := otherwise.parse(c.params.Get(name)); err != nil {
		return 0, badRequest("Invalid parameter %s: %s", name, err)
	}
	return otherwise, nil
}

// list returns the comma-separated words of a parameter that may be repeated.
func (c *call) list(name string) []string {
	return strings.FieldsFunc(strings.Join(c.params[name], ","), func(r rune) bool { return r == ',' })
}

// In OpenTSDB's JSON, numbers and booleans may be quoted, and a number may stand for a string.
type (
	text    string
	flag    bool
	integer int64
)

func (t *text) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"', '{', '[', 'n':
		return json.Unmarshal(data, (*string)(t))
	}
	*t = text(data)
	return nil
}

func (f *flag) UnmarshalJSON(data []byte) error {
	var t text
	if err := t.UnmarshalJSON(data); err != nil {
		return err
	}
	value, err := strconv.ParseBool(cmp.Or(string(t), "false"))
	*f = flag(value)
	return err
}

func (n *integer) UnmarshalJSON(data []byte) error {
	var t text
	if err := t.UnmarshalJSON(data); err != nil {
		return err
	}
	return n.parse(string(t))
}

// parse leaves n as it is if the text is empty. It clamps, as Grafana sends floats past int64.
func (n *integer) parse(text string) error {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil || text == "" {
		if err == nil {
			*n = integer(whole)
		}
		return nil
	}
	switch v, err := strconv.ParseFloat(text, 64); {
	case err != nil || math.IsNaN(v):
		return fmt.Errorf("%.40q is not a number", text)
	case v >= math.MaxInt64:
		*n = math.MaxInt64
	default:
		*n = integer(max(v, math.MinInt64))
	}
	return nil
}
