package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
	"github.com/grafana/grafana-plugin-sdk-go/backend/httpclient"
	"github.com/grafana/grafana-plugin-sdk-go/backend/instancemgmt"
	"github.com/grafana/grafana-plugin-sdk-go/backend/log"
	"github.com/grafana/grafana-plugin-sdk-go/backend/resource/httpadapter"

	"github.com/halitedb/halite/client"
)

// PluginID is the id in plugin.json.
const PluginID = "halitedb-halite-datasource"

// A source is one data source. The SDK replaces it when its settings change.
type source struct {
	backend.CallResourceHandler
	settings
	http    *http.Client
	rows    *client.Client
	timeout time.Duration // of a whole query; none if 0

	// unusable is what is wrong with the settings, and the answer to every call.
	unusable error
}

// New returns the handler of a data source's queries, health checks and resource calls.
// Bad settings are no error here, because Grafana would not show its text.
func New(ctx context.Context, given backend.DataSourceInstanceSettings) (instancemgmt.Instance, error) {
	s := new(source)
	s.CallResourceHandler = httpadapter.New(s.resources())
	if err := s.connect(ctx, &given); err != nil {
		s.unusable = &refusal{http.StatusBadRequest, err.Error()}
	}
	return s, nil
}

func (s *source) connect(ctx context.Context, given *backend.DataSourceInstanceSettings) (err error) {
	if s.settings, err = parseSettings(given); err != nil {
		return err
	}
	web, err := given.HTTPClientOptions(ctx)
	if err != nil {
		return err
	}
	s.timeout = web.Timeouts.Timeout

	// A panel should show a failure at once, and the server already waits out a failover.
	options := []client.Option{client.WithTable(s.table), client.WithRetryTime(0), client.WithoutRouting()}
	web.Header.Set("X-Scope-OrgID", s.table)
	if s.token != "" {
		web.Header.Set("Authorization", "Bearer "+s.token)
		options = append(options, client.WithToken(s.token))
	} else if web.BasicAuth != nil {
		options = append(options, client.WithBasicAuth(web.BasicAuth.User, web.BasicAuth.Password))
	}
	if s.url.Scheme == "https" {
		config, err := httpclient.GetTLSConfig(web)
		if err != nil {
			return err
		}
		options = append(options, client.WithTLS(config))
	}
	if s.http, err = httpclient.New(web); err != nil {
		return err
	}
	// The SDK adds the token to every request, so a redirect would hand it to another host.
	s.http.CheckRedirect = func(*http.Request, []*http.Request) error { return errors.New("the URL redirects: give the final one") }
	s.rows, err = client.New([]string{s.grpcAddress}, options...)
	return err
}

// Dispose implements instancemgmt.InstanceDisposer.
func (s *source) Dispose() {
	if s.unusable != nil {
		return
	}
	s.http.CloseIdleConnections()
	if err := s.rows.Close(); err != nil {
		log.DefaultLogger.Warn("could not close the connection to Halite", "err", err)
	}
}

// attempt runs a piece of work within the timeout.
func attempt[T any](ctx context.Context, s *source, work func(context.Context) (T, error)) (none T, _ error) {
	if s.unusable != nil {
		return none, s.unusable
	}
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	return work(ctx)
}

// CheckHealth implements backend.CheckHealthHandler. It reads the table by both protocols.
func (s *source) CheckHealth(ctx context.Context, _ *backend.CheckHealthRequest) (*backend.CheckHealthResult, error) {
	message, err := attempt(ctx, s, func(ctx context.Context) (string, error) {
		if _, err := s.evaluateAt(ctx, "1+1", time.Now()); err != nil {
			return "", err
		}
		regions, err := s.rows.Regions(ctx)
		if err != nil {
			return "", fmt.Errorf("PromQL works, but row scans need gRPC at %s, which a proxy may not pass: %s", s.grpcAddress, refusalOf(err).message)
		}
		return fmt.Sprintf("Connected to the table %q. Regions: %d.", s.table, len(regions)), nil
	})
	if err != nil {
		return &backend.CheckHealthResult{Status: backend.HealthStatusError, Message: refusalOf(err).message}, nil
	}
	return &backend.CheckHealthResult{Status: backend.HealthStatusOk, Message: message}, nil
}
