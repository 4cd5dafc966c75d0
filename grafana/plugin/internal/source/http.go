package source

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
)

const maxErrorBytes = 64 << 10

// call sends a request to the HTTP API, and hands the body of a 200 to read.
func (s *source) call(ctx context.Context, method, path string, params url.Values, read func(io.Reader) error) error {
	target, form := s.url.JoinPath(path), ""
	if method == http.MethodPost {
		form = params.Encode()
	} else {
		target.RawQuery = params.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), strings.NewReader(form))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return refusalIn(response)
	}
	if err := read(response.Body); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("the reply from %s is cut short, or not Halite's: %w", s.url, err)
	}
	_, _ = io.CopyN(io.Discard, response.Body, 512) // only a body read to its end frees the connection
	return nil
}

// refusalIn reads an error of the Prometheus API or of OpenTSDB's.
func refusalIn(response *http.Response) error {
	var reply struct{ Error any }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&reply) // a proxy's is not JSON
	if details, ok := reply.Error.(map[string]any); ok {
		reply.Error = details["message"]
	}
	message, ok := reply.Error.(string)
	if !ok {
		message = fmt.Sprintf("%s from %s: check the URL", response.Status, response.Request.URL.Host)
	}
	return &refusal{response.StatusCode, message}
}

// An envelope is a reply of the Prometheus API.
type envelope[T any] struct {
	Data     T
	Warnings []string
}

func get[T any](ctx context.Context, s *source, path string, params url.Values) (reply T, _ error) {
	err := s.call(ctx, http.MethodGet, path, params, func(body io.Reader) error { return json.NewDecoder(body).Decode(&reply) })
	return reply, err
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// scope returns the parameters that choose the series of a time range, and of a selector unless that is blank.
func scope(selector string, within backend.TimeRange) url.Values {
	params := url.Values{"start": {formatTime(within.From)}, "end": {formatTime(within.To)}}
	if strings.TrimSpace(selector) != "" {
		params.Set("match[]", selector)
	}
	return params
}
