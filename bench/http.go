package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var client = &http.Client{
	Timeout:   3 * time.Minute,
	Transport: &http.Transport{MaxIdleConnsPerHost: clusterConnections, DisableCompression: true},
}

// Large buffers keep the client from taking CPU from the server.
var replyBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// exchange makes one request and copies its reply. Headers are pairs of a name and a value, and left out if that is empty.
func exchange(method, address string, body io.Reader, reply io.Writer, headers ...string) error {
	request, err := http.NewRequest(method, address, body)
	if err != nil {
		return err
	}
	if file, ok := body.(*os.File); ok { // with its length known, the kernel sends it
		info, err := file.Stat()
		must(err)
		request.ContentLength = info.Size()
	}
	for i := 0; i < len(headers); i += 2 {
		if headers[i+1] != "" {
			request.Header.Set(headers[i], headers[i+1])
		}
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(response.Body)
		return &refusal{response.StatusCode, string(text)}
	}
	buffer := replyBuffers.Get().(*[256 << 10]byte)
	defer replyBuffers.Put(buffer)
	_, err = io.CopyBuffer(struct{ io.Writer }{reply}, response.Body, buffer[:])
	return err
}

// fetch posts a query and drops the reply.
func fetch(s *server, path string, form url.Values) error {
	return exchange("POST", s.url+path, strings.NewReader(form.Encode()), io.Discard, "Content-Type", "application/x-www-form-urlencoded")
}

// A refusal is an HTTP reply that is not an answer.
type refusal struct {
	status int
	body   string
}

func (r *refusal) Error() string { return fmt.Sprintf("%d: %.400s", r.status, r.body) }

// statusOf returns that of a refusal, or else 0.
func statusOf(err error) int {
	if r, refused := errors.AsType[*refusal](err); refused {
		return r.status
	}
	return 0
}

// retrying waits out back-pressure for a minute, as a real sender would.
func retrying(send func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(30 * time.Millisecond) {
		err := send()
		isPushedBack := statusOf(err) == http.StatusServiceUnavailable || status.Code(err) == codes.Unavailable
		if !isPushedBack || time.Now().After(deadline) {
			return err
		}
	}
}
