package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/halitedb/halite/server/reply"
)

// serverFlags say which server a command calls.
type serverFlags struct {
	URL string `env:"HALITE_URL" default:"http://127.0.0.1:4242" placeholder:"URL" help:"The server's address (default: ${default})."`
	credentialFlags

	// Set by AfterApply.
	base      *url.URL // without a user
	header    string   // Authorization
	transport *http.Transport
}

// AfterApply reads the credentials, once for all of a command's calls.
func (f *serverFlags) AfterApply() (err error) {
	address := strings.TrimRight(f.URL, "/")
	if !strings.Contains(address, "://") {
		address = map[bool]string{false: "http://", true: "https://"}[f.wantTLS()] + address
	}
	// The error quotes nothing, as the address may hold a password.
	if f.base, err = url.Parse(address); err != nil || f.base.Host == "" || strings.Contains(f.base.Path+f.base.RawQuery+f.base.Fragment, "@") ||
		f.base.Scheme != "http" && f.base.Scheme != "https" {
		return errors.New("--url must look like http://HOST:PORT or https://HOST:PORT")
	}
	if f.wantTLS() && f.base.Scheme != "https" {
		return errors.New("--ca-file, --cert-file and --key-file need a --url that begins with https://")
	}
	if f.header, err = f.authorization(f.base.User); err != nil {
		return err
	}
	f.base.User = nil
	f.transport = http.DefaultTransport.(*http.Transport).Clone()
	f.transport.MaxIdleConnsPerHost = 16
	f.transport.TLSClientConfig, err = f.tlsConfig()
	return err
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
	body         any // sent as JSON, or as it is if a []byte
}

func (f serverFlags) newRequest(ctx context.Context, c call) (*http.Request, error) {
	body, contentType := []byte(c.form.Encode()), "application/x-www-form-urlencoded"
	if raw, ok := c.body.([]byte); ok {
		body, contentType = raw, "application/octet-stream"
	} else if c.body != nil {
		text, err := json.Marshal(c.body)
		if err != nil {
			return nil, err
		}
		body, contentType = text, "application/json"
	}
	r, err := http.NewRequestWithContext(ctx, c.method, f.base.String()+"/api/v1/"+c.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", contentType)
	if f.header != "" {
		r.Header.Set("Authorization", f.header)
	}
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

// A callError is a call that the server refused, or did not answer.
type callError struct {
	status int // 0 if there was no answer
	error
}

func (e *callError) Unwrap() error { return e.error }

// open returns the unread body of a successful reply, or else the server's message.
func (f serverFlags) open(ctx context.Context, c call) (io.ReadCloser, error) {
	r, err := f.newRequest(ctx, c)
	if err != nil {
		return nil, err
	}
	// A redirect would turn a POST or DELETE into a GET, which then seems to succeed.
	client := http.Client{Transport: f.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(r)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("the server's certificate is not trusted (see --ca-file): %w", untrusted.Err)
	} else if err != nil {
		return nil, &callError{0, fmt.Errorf(`no answer from the server (start one with "halite serve", or pass --url): %w`, err)}
	}
	if response.StatusCode/100 == 2 {
		return response.Body, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // the status tells enough if the rest is lost
	var failure reply.Envelope[any]
	if json.Unmarshal(body, &failure) == nil && failure.Error != "" {
		if response.StatusCode == http.StatusUnauthorized {
			failure.Error += " (see --token-file, --user and --cert-file)"
		}
		return nil, &callError{response.StatusCode, errors.New(failure.Error)}
	}
	return nil, &callError{response.StatusCode, fmt.Errorf("%s answered %s: %.200s", r.URL, response.Status, bytes.TrimSpace(body))}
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

// grpcTarget returns the server's address, and the TLS and credentials to dial it with.
func (f serverFlags) grpcTarget() (string, []grpc.DialOption, error) {
	if f.base.Path != "" {
		return "", nil, errors.New("this command calls by gRPC, so --url can have no path: name a table with --table")
	}
	security, port := insecure.NewCredentials(), "80"
	if f.base.Scheme == "https" {
		config, err := f.tlsConfig() // not the transport's, which comes to offer HTTP/1.1
		if err != nil {
			return "", nil, err
		}
		security, port = credentials.NewTLS(config), "443"
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(security)}
	if f.header != "" {
		options = append(options, grpc.WithPerRPCCredentials(rpcAuthorization(f.header)))
	}
	return net.JoinHostPort(f.base.Hostname(), cmp.Or(f.base.Port(), port)), options, nil
}
