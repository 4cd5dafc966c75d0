package main

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

func init() { register("auth", runAuth, options{servers: []string{halite}, hosts: 50, scrapes: 200}) }

// runAuth measures what authentication adds to the CPU of ingest. Four servers take
// each scrape in turn, so that the machine's drift falls on all alike. Two of
// them ask for no credentials: their difference is the noise.
func runAuth(o options) {
	const interval, password = 15_000, "correct horse"
	fleet, series := newFleet(o, interval)
	open := newServer(o, halite)
	authFile := filepath.Join(open.home, "auth.yaml")
	addPrincipal := func(args ...string) string {
		cmd := exec.Command(open.program, append([]string{"token", "--auth-file", authFile, "--admin", "default"}, args...)...)
		cmd.Stdin = strings.NewReader(password)
		out, err := cmd.Output()
		must(err)
		return strings.TrimSpace(string(out))
	}
	token := addPrincipal("sender")
	addPrincipal("person", "--password-stdin")

	names := []string{"none", "token", "password", "none_again"}
	servers := []*server{open, newServer(o, halite, "--auth-file", authFile), newServer(o, halite, "--auth-file", authFile), newServer(o, halite)}
	client.Transport = bearer{client.Transport, strings.TrimPrefix(servers[1].url, "http://"), token}
	servers[2].url = strings.Replace(servers[2].url, "://", "://person:"+strings.ReplaceAll(password, " ", "%20")+"@", 1)

	start := time.Now().UnixMilli() - int64(o.scrapes+20)*interval
	before := make([]float64, len(servers))
	for k := range o.scrapes {
		r := scrapeFleet(fleet, start+int64(k)*interval, interval, 1)
		for turn := range servers {
			i := (k + turn) % len(servers)
			if r.send(servers[i]); k == 0 { // which creates the series, and has the password hashed
				servers[i].settle()
				before[i] = servers[i].cpu()
			}
		}
	}

	fmt.Printf("%d series, %d scrapes\n%-12s %13s\n", series, o.scrapes, "credentials", "CPU ns/sample")
	cost := make([]float64, len(servers))
	for i, s := range servers {
		requireStored(s, start+int64(o.scrapes+1)*interval, interval, o.scrapes, len(fleet))
		s.stop(syscall.SIGTERM)
		cost[i] = (s.cpu() - before[i]) * 1e9 / float64(series*(o.scrapes-1))
		fmt.Printf("%-12s %13.1f\n", names[i], cost[i])
	}
	for i := 1; i < len(servers); i++ {
		result("auth_"+names[i]+"_cpu_percent", 100*(cost[i]/cost[0]-1))
	}
}

// bearer adds a token to the requests for one host.
type bearer struct {
	next        http.RoundTripper
	host, token string
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host == b.host {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+b.token)
	}
	return b.next.RoundTrip(r)
}
