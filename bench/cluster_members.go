package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const serviceScript = "../cluster/local/service.sh"

// services are an etcd and an S3 server on loopback.
type services struct {
	all      []*server
	etcd, s3 string
}

func startServices() *services {
	for name, value := range map[string]string{"AWS_ACCESS_KEY_ID": "bench", "AWS_SECRET_ACCESS_KEY": "bench-secret", "AWS_REGION": "us-east-1", "AWS_SESSION_TOKEN": ""} {
		must(os.Setenv(name, value))
	}
	script := func(args ...string) {
		cmd := exec.Command(serviceScript, args...)
		cmd.Stderr = os.Stderr
		must(cmd.Run())
	}
	script("install")
	port := freePorts(10)
	sv := &services{etcd: fmt.Sprint("http://127.0.0.1:", port), s3: fmt.Sprint("http://127.0.0.1:", port+2)}
	for name, port := range map[string]int{"etcd": port, "s3": port + 2} {
		home, err := os.MkdirTemp("", "halite-bench-")
		must(err)
		s := &server{name: name, home: home}
		started, sv.all = append(started, s), append(sv.all, s)
		cmd := exec.Command(serviceScript, name, filepath.Join(home, "data"), strconv.Itoa(port))
		must(cmd.Start())
		s.cmd = cmd
	}
	script("bucket", strconv.Itoa(port+2), "bench")
	return sv
}

// freePorts returns the first of n in a row.
func freePorts(n int) int {
	port := 9300
	for free := 0; free < n; port++ {
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil && l.Close() == nil {
			free++
		} else {
			free = 0
		}
	}
	return port - n
}

// A cluster is Halite servers at default settings, behind a round-robin balancer.
// One of a single server keeps its data on its own disk.
type cluster struct {
	options  options
	services *services
	flags    []string

	mu   sync.Mutex // held to change live, and to read it from another goroutine
	live []*server
	next int
}

func newCluster(o options, sv *services, n int) *cluster {
	c := &cluster{options: o, services: sv}
	if n > 1 {
		c.flags = []string{"--bucket", "s3://bench/" + rand.Text(), "--s3-endpoint", sv.s3, "--etcd", sv.etcd}
	}
	for range n {
		c.add()
	}
	if n > 1 {
		c.await("the regions to spread", c.isSpread)
	}
	return c
}

func (c *cluster) add() {
	s := newServer(c.options, halite, c.flags...)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.live = append(c.live, s)
}

// remove takes a server out of the balancer, as its readiness check would, and stops it.
func (c *cluster) remove(s *server, signal syscall.Signal) {
	c.mu.Lock()
	c.live = slices.DeleteFunc(c.live, func(other *server) bool { return other == s })
	c.mu.Unlock()
	s.stop(signal)
}

func (c *cluster) discard() {
	for i := 0; c != nil && i < len(c.live); i++ {
		c.live[i].discard()
	}
}

func (c *cluster) any() *server {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next++
	return c.live[c.next%len(c.live)]
}

func (c *cluster) flush() {
	_, err := c.any().call("POST", "/api/v1/admin/flush", nil)
	must(err)
}

type clusterStatus struct {
	Regions, UnservedRegions, Series int
	Servers                          []serverStatus
}

type serverStatus struct {
	Address                   string
	Master                    bool
	Regions, Series, WALBytes int
}

func (c *cluster) status() clusterStatus {
	body, err := c.live[0].call("GET", "/api/v1/admin/status", nil)
	must(err)
	var reply struct{ Data clusterStatus }
	must(json.Unmarshal(body, &reply))
	return reply.Data
}

// await waits until something has held for a second, which outlasts the gap between two moves.
func (c *cluster) await(what string, holds func(clusterStatus) bool) {
	for began, streak := time.Now(), 0; streak < 5; time.Sleep(200 * time.Millisecond) {
		status := c.status()
		if streak++; !holds(status) {
			streak = 0
		}
		if time.Since(began) > 3*time.Minute {
			must(fmt.Errorf("still waiting for %s: %+v", what, status))
		}
	}
}

func (c *cluster) isSpread(s clusterStatus) bool {
	return s.UnservedRegions == 0 && len(s.Servers) == len(c.live) && !slices.ContainsFunc(s.Servers, func(s serverStatus) bool { return s.Regions == 0 })
}

// metrics returns one of each server's own metrics.
func (c *cluster) metrics(name string) (values []float64) {
	line := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`)
	for _, s := range c.live {
		body, err := s.call("GET", "/metrics", nil)
		must(err)
		value, err := strconv.ParseFloat(string(line.FindSubmatch(body)[1]), 64)
		must(err)
		values = append(values, value)
	}
	return values
}

func cpuOf(servers []*server) (seconds float64) {
	for _, s := range servers {
		seconds += s.cpu()
	}
	return seconds
}
