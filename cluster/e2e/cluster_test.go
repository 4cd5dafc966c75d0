//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/server/reply"
)

// A testCluster has an etcd and a folder in the bucket to itself.
type testCluster struct {
	t        *testing.T
	dir      string
	bucket   string
	flags    []string
	etcd     *process
	etcdPort int

	mu  sync.Mutex
	all []*node // that were ever started
}

// A node is a server, and the proxies through which all but its clients' traffic goes.
type node struct {
	*process
	name, url, dir string
	fromPeers      *link // whose address it advertises
	toEtcd         *link
	toBucket       *bucketProxy
	paused         atomic.Bool
}

func newCluster(t *testing.T, flags ...string) *testCluster {
	t.Parallel()
	return &testCluster{t: t, dir: t.TempDir(), bucket: newFolder(), flags: flags, etcdPort: freePorts(2)}
}

func newFolder() string { return "s3://" + bucketName + "/" + rand.Text() }

// startCluster returns once each of three servers has some regions.
func startCluster(t *testing.T, flags ...string) *testCluster {
	c := newCluster(t, flags...)
	c.startEtcd()
	c.add(3)
	c.awaitSpread()
	return c
}

func (c *testCluster) launch(name string, argv ...string) *process {
	p, err := launch(filepath.Join(c.dir, name+".log"), argv...)
	require.NoError(c.t, err)
	c.t.Cleanup(func() {
		p.kill()
		if c.t.Failed() && name != "etcd" {
			text := regexp.MustCompile(`.* call="GET .*\n`).ReplaceAllString(p.logged(), "")
			c.t.Logf("%s:\n%s", name, text[max(0, len(text)-12_000):])
		}
	})
	return p
}

func (c *testCluster) startEtcd() {
	c.etcd = c.launch("etcd", service, "etcd", filepath.Join(c.dir, "etcd"), strconv.Itoa(c.etcdPort))
}

// add starts servers on empty disks.
func (c *testCluster) add(n int) (added []*node) {
	for range n {
		address := loopback(freePorts(1))
		added = append(added, c.start(&node{
			url: "http://" + address, fromPeers: newLink(c.t, address), toEtcd: newLink(c.t, loopback(c.etcdPort)), toBucket: newBucketProxy(c.t),
		}))
	}
	for _, s := range added {
		awaitReady(c.t, s.process, s.url)
	}
	return added
}

// restart starts a server at the address of one that has ended, on an empty disk.
func (c *testCluster) restart(old *node) *node {
	old.toBucket.behave()
	s := c.start(&node{url: old.url, fromPeers: old.fromPeers, toEtcd: old.toEtcd, toBucket: old.toBucket})
	awaitReady(c.t, s.process, s.url)
	return s
}

func (c *testCluster) start(s *node) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.name = fmt.Sprint("server-", len(c.all)+1)
	s.dir = filepath.Join(c.dir, s.name)
	s.process = c.launch(s.name, append([]string{
		binary, "serve", "--data-dir", s.dir, "--listen", s.url[len("http://"):], "--advertise", s.address(), "--memory", "512MB",
		"--bucket", c.bucket, "--s3-endpoint", "http://" + s.toBucket.address, "--etcd", "http://" + s.toEtcd.address,
	}, c.flags...)...)
	c.all = append(c.all, s)
	return s
}

// startAlone starts a server that is in no cluster, and returns its URL.
func (c *testCluster) startAlone(name string, flags ...string) (*process, string) {
	address := loopback(freePorts(1))
	p := c.launch(name, append([]string{binary, "serve", "--data-dir", filepath.Join(c.dir, name), "--listen", address, "--memory", "512MB"}, flags...)...)
	awaitReady(c.t, p, "http://"+address)
	return p, "http://" + address
}

func awaitReady(t *testing.T, p *process, url string) {
	retry(t, func() error {
		require.False(t, p.hasEnded(), "the server has stopped")
		_, err := send(t.Context(), http.MethodGet, url+"/-/ready", nil)
		return err
	})
}

// servers returns those that are running, oldest first.
func (c *testCluster) servers() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.all), func(s *node) bool { return s.hasEnded() || s.paused.Load() })
}

func (s *node) address() string { return s.fromPeers.address }

func (s *node) pause() {
	s.paused.Store(true)
	s.signal(syscall.SIGSTOP)
}

func (s *node) resume() {
	s.signal(syscall.SIGCONT)
	s.paused.Store(false)
}

// A refusal is a reply that is not a success.
type refusal struct {
	status int
	body   string
}

func (r *refusal) Error() string { return fmt.Sprintf("%d: %s", r.status, r.body) }

var client = http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

// send takes headers as names and values in turn.
func send(ctx context.Context, method, url string, body []byte, headers ...string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = &refusal{response.StatusCode, string(text)}
	}
	return text, err
}

func get[T any](ctx context.Context, url string) (T, error) {
	var envelope reply.Envelope[T]
	text, err := send(ctx, http.MethodGet, url, nil)
	if err == nil {
		err = json.Unmarshal(text, &envelope)
	}
	return envelope.Data, err
}

func (c *testCluster) status(through *node) (cluster.Status, error) {
	return get[cluster.Status](c.t.Context(), through.url+"/api/v1/admin/status")
}

// awaitStatus asks the oldest server until it gives an answer that fits.
func (c *testCluster) awaitStatus(what string, fits func(cluster.Status) bool) (status cluster.Status) {
	c.t.Helper()
	retry(c.t, func() (err error) {
		if status, err = c.status(c.servers()[0]); err == nil && (status.NoLease || !fits(status)) {
			err = fmt.Errorf("still waiting for %s: %+v", what, status)
		}
		return err
	})
	return status
}

// awaitSpread waits until the running servers are the cluster, and each has about its share of the regions.
func (c *testCluster) awaitSpread() cluster.Status {
	c.t.Helper()
	return c.awaitStatus("all servers to have regions", func(status cluster.Status) bool {
		return status.UnservedRegions == 0 && len(status.Servers) == len(c.servers()) &&
			!slices.ContainsFunc(status.Servers, func(s cluster.ServerStatus) bool { return 2*s.Regions*len(status.Servers) < status.Regions })
	})
}

// cast returns the master, and the other servers.
func (c *testCluster) cast() (master *node, others []*node) {
	c.t.Helper()
	status := c.awaitSpread()
	elected := status.Servers[slices.IndexFunc(status.Servers, func(s cluster.ServerStatus) bool { return s.Master })]
	others = c.servers()
	i := slices.IndexFunc(others, func(s *node) bool { return s.address() == elected.Address })
	master = others[i]
	return master, slices.Delete(others, i, i+1)
}

func (c *testCluster) regions() (list []cluster.Region) {
	c.t.Helper()
	retry(c.t, func() (err error) {
		list, err = get[[]cluster.Region](c.t.Context(), c.servers()[0].url+"/api/v1/admin/regions?history=1")
		if err == nil && slices.ContainsFunc(list, func(r cluster.Region) bool { return r.State != "serving" }) {
			err = fmt.Errorf("not all regions are served: %+v", list)
		}
		return err
	})
	return list
}

// regionOn waits until a server has a region, and returns it.
func (c *testCluster) regionOn(s *node) (found cluster.Region) {
	c.t.Helper()
	await(c.t, "a region on "+s.name, func() bool {
		return slices.ContainsFunc(c.regions(), func(r cluster.Region) bool { found = r; return r.Owner == s.address() })
	})
	return found
}

// run repeats a command, which must be safe to repeat, until it succeeds.
func (c *testCluster) run(through *node, args ...string) (out string) {
	c.t.Helper()
	retry(c.t, func() (err error) {
		out, err = halite(append(args, "--url", through.url)...)
		return err
	})
	return out
}

// awaitOutput is for reports, which may miss a region while the master moves it.
func (c *testCluster) awaitOutput(through *node, pattern string, args ...string) {
	c.t.Helper()
	retry(c.t, func() error {
		if out := c.run(through, args...); !regexp.MustCompile(pattern).MatchString(out) {
			return fmt.Errorf("still waiting for %q in:\n%s", pattern, out)
		}
		return nil
	})
}

// metric returns the value of one line of a server's /metrics.
func (c *testCluster) metric(s *node, name string) float64 {
	c.t.Helper()
	text, err := send(c.t.Context(), http.MethodGet, s.url+"/metrics", nil)
	require.NoError(c.t, err)
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (\S+)$`).FindSubmatch(text)
	require.NotNil(c.t, match, "there is no metric %s", name)
	value, err := strconv.ParseFloat(string(match[1]), 64)
	require.NoError(c.t, err)
	return value
}

func (c *testCluster) awaitMetric(s *node, name string, fits func(float64) bool) {
	c.t.Helper()
	await(c.t, name+" on "+s.name, func() bool { return fits(c.metric(s, name)) })
}

func isZero(v float64) bool     { return v == 0 }
func isPositive(v float64) bool { return v > 0 }

// stopAll requires each server to end well at SIGTERM, though none is left to take its regions.
func (c *testCluster) stopAll() {
	servers := c.servers()
	for _, s := range servers {
		s.signal(syscall.SIGTERM)
	}
	for _, s := range servers {
		s.awaitExit(c.t, 0)
	}
}
