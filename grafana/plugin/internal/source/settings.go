package source

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/grafana/grafana-plugin-sdk-go/backend"
)

const defaultScrapeInterval = 15 * time.Second

// settings are a data source's, checked and with their defaults. The SDK reads
// those for TLS and the timeout by itself.
type settings struct {
	url            *url.URL // without /t/NAME
	grpcAddress    string
	table, token   string
	scrapeInterval time.Duration
}

var (
	tablePrefix  = regexp.MustCompile(`/t/([^/]+)$`)
	defaultPorts = map[string]string{"http": "80", "https": "443"}
)

func parseSettings(given *backend.DataSourceInstanceSettings) (s settings, err error) {
	var options struct{ Table, GRPCAddress, TimeInterval string }
	if len(given.JSONData) > 0 {
		if err := json.Unmarshal(given.JSONData, &options); err != nil {
			return s, fmt.Errorf("malformed settings: %w", err)
		}
	}
	s.url, err = url.Parse(strings.TrimRight(strings.TrimSpace(given.URL), "/"))
	switch {
	case err != nil || s.url.Hostname() == "" || defaultPorts[s.url.Scheme] == "":
		return s, errors.New("the URL must be like http://127.0.0.1:4242, or begin with https://")
	case s.url.User != nil:
		return s, errors.New("the URL must not hold credentials, as viewers can see it: use the token")
	}

	s.table = strings.TrimSpace(options.Table)
	if prefix := tablePrefix.FindStringSubmatch(s.url.Path); prefix != nil {
		if s.table = cmp.Or(s.table, prefix[1]); s.table != prefix[1] {
			return s, fmt.Errorf("the URL names the table %q, but the settings name %q", prefix[1], s.table)
		}
		s.url.Path = strings.TrimSuffix(s.url.Path, prefix[0])
	}
	s.table = cmp.Or(s.table, "default")
	s.token = strings.TrimSpace(given.DecryptedSecureJSONData["token"])
	s.grpcAddress = cmp.Or(strings.TrimSpace(options.GRPCAddress), net.JoinHostPort(s.url.Hostname(), cmp.Or(s.url.Port(), defaultPorts[s.url.Scheme])))
	s.scrapeInterval, err = parseInterval("scrape interval", options.TimeInterval, defaultScrapeInterval)
	return s, err
}
