package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/halitedb/halite/server/reply"
)

// serverFlags say which server a command calls.
type serverFlags struct {
	URL string `env:"HALITE_URL" default:"http://127.0.0.1:4242" placeholder:"URL" help:"The server's address (default: ${default})."`
}

// tableFlags say which table a command acts on.
type tableFlags struct {
	serverFlags
	Table string `env:"HALITE_TABLE" placeholder:"NAME" help:"The table, if not the one named default."`
}

// A call is one request to the HTTP API.
type call struct {
	method, path string
	table        string
	form         url.Values
	body         any // sent as JSON
}

func (f serverFlags) newRequest(ctx context.Context, c call) (*http.Request, error) {
	base := strings.TrimRight(f.URL, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	body, contentType := c.form.Encode(), "application/x-www-form-urlencoded"
	if c.body != nil {
		text, err := json.Marshal(c.body)
		if err != nil {
			return nil, err
		}
		body, contentType = string(text), "application/json"
	}
	r, err := http.NewRequestWithContext(ctx, c.method, base+"/api/v1/"+c.path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", contentType)
	if c.table != "" {
		r.Header.Set("X-Scope-OrgID", c.table)
	}
	return r, nil
}

// fetch is open, and reads the whole body.
func (f serverFlags) fetch(ctx context.Context, c call) ([]byte, error) {
	stream, err := f.open(ctx, c)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	body, err := io.ReadAll(stream)
	if err != nil {
		return nil, fmt.Errorf("reading the reply: %w", err)
	}
	return body, nil
}

// open returns the unread body of a successful reply, or else the server's message.
func (f serverFlags) open(ctx context.Context, c call) (io.ReadCloser, error) {
	r, err := f.newRequest(ctx, c)
	if err != nil {
		return nil, err
	}
	// A redirect would turn a POST or DELETE into a GET, which then seems to succeed.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(r)
	if err != nil {
		return nil, fmt.Errorf(`no answer from the server (start one with "halite serve", or pass --url): %w`, err)
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // the status tells enough if the rest is lost
	var failure reply.Envelope[any]
	if json.Unmarshal(body, &failure) == nil && failure.Error != "" {
		return nil, errors.New(failure.Error)
	}
	return nil, fmt.Errorf("%s answered %s: %.200s", r.URL.Redacted(), response.Status, strings.TrimSpace(string(body)))
}

// act makes a call that returns no data, and prints done if it succeeds.
func (f serverFlags) act(ctx context.Context, console console, c call, done string) error {
	if _, err := f.fetch(ctx, c); err != nil {
		return err
	}
	_, err := fmt.Fprintln(console.out, printable(done))
	return err
}

func unwrap[T any](body []byte) (envelope reply.Envelope[T], _ error) {
	if err := json.Unmarshal(body, &envelope); err != nil {
		return envelope, fmt.Errorf("the reply is not from Halite's API: %w", err)
	}
	return envelope, nil
}

// reportFlags belong to the commands that show something about the server.
type reportFlags struct {
	Format string `short:"o" enum:"table,json" default:"table" placeholder:"FORMAT" help:"Either table or json (default: ${default})."`
}

// report gets some data and prints it, as JSON or as the tables that layout makes of it.
func report[T any](ctx context.Context, console console, from serverFlags, how reportFlags, c call, layout func(T) []grid) error {
	c.method = http.MethodGet
	body, err := from.fetch(ctx, c)
	if err != nil {
		return err
	}
	if how.Format == "json" {
		raw, err := unwrap[json.RawMessage](body)
		if err != nil {
			return err
		}
		return writeJSON(console.out, raw.Data)
	}
	envelope, err := unwrap[T](body)
	if err != nil {
		return err
	}
	return writeTables(console.out, layout(envelope.Data)...)
}
