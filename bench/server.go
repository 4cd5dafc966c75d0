package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A server is one program under measurement, run with its default settings
// but for the memory budget, if a scenario gives one.
type server struct {
	name, program string
	home, url     string
	memory        string
	flags         []string
	writeType     string // the Content-Type of remote write, if not that of 1.0
	cmd           *exec.Cmd
	exitedCPU     float64      // seconds used by its earlier processes
	peakMemory    atomic.Int64 // anonymous and shared resident bytes
}

var started []*server

func killAll() {
	for _, s := range started {
		s.discard()
	}
}

func newServer(o options, name string, flags ...string) *server {
	s := &server{name: name, program: name, memory: o.memory, flags: flags}
	for _, dir := range filepath.SplitList(o.bin) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			s.program = path
		}
	}
	var err error
	s.home, err = os.MkdirTemp("", "halite-bench-")
	must(err)
	started = append(started, s)
	s.start()
	return s
}

func (s *server) dataDir() string { return filepath.Join(s.home, "data") }

func (s *server) arguments(addr string) []string {
	args, budget := []string{"serve", "--data-dir", s.dataDir(), "--listen", addr}, "--memory="
	switch s.name {
	case victoria:
		args = []string{"-storageDataPath=" + s.dataDir(), "-httpListenAddr=" + addr, "-retentionPeriod=10y"}
		budget = "-memory.allowedBytes="
	case prometheus:
		return []string{
			"--storage.tsdb.path=" + s.dataDir(), "--web.listen-address=" + addr, "--config.file=" + os.DevNull,
			"--storage.tsdb.retention.time=10y", "--web.enable-remote-write-receiver", "--web.enable-admin-api",
			"--web.enable-otlp-receiver",
		}
	}
	if s.memory != "" {
		args = append(args, budget+s.memory)
	}
	return append(args, s.flags...)
}

// start returns how long the server took to become ready.
func (s *server) start() time.Duration {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	addr := l.Addr().String()
	must(l.Close())
	logFile, err := os.Create(filepath.Join(s.home, "log"))
	must(err)

	cmd := exec.Command(s.program, s.arguments(addr)...)
	cmd.Stdout, cmd.Stderr = logFile, logFile
	began := time.Now()
	must(cmd.Start())
	must(logFile.Close())
	s.url, s.cmd = "http://"+addr, cmd
	go s.watchMemory(cmd.Process.Pid)
	for time.Since(began) < 2*time.Minute && !strings.Contains(proc(cmd.Process.Pid, "stat"), ") Z ") {
		if _, err := s.call("GET", "/-/ready", nil); err == nil {
			return time.Since(began)
		}
		time.Sleep(10 * time.Millisecond)
	}
	said, _ := os.ReadFile(logFile.Name())
	must(fmt.Errorf("%s did not become ready:\n%s", s.name, said))
	return 0
}

func (s *server) stop(signal syscall.Signal) {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(signal)
		_ = s.cmd.Wait()
		s.exitedCPU += (s.cmd.ProcessState.UserTime() + s.cmd.ProcessState.SystemTime()).Seconds()
		s.cmd = nil
	}
}

func (s *server) restart() time.Duration {
	s.stop(syscall.SIGTERM)
	return s.start()
}

func (s *server) discard() {
	s.stop(syscall.SIGKILL)
	_ = os.RemoveAll(s.home)
}

func (s *server) call(method, path string, form url.Values) ([]byte, error) {
	if len(form) > 0 {
		path += "?" + form.Encode()
	}
	req, err := http.NewRequest(method, s.url+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("%s: %s: %.200s", s.name, resp.Status, body)
	}
	return body, err
}

func proc(pid int, file string) string {
	b, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	return string(b)
}

var residentLine = regexp.MustCompile(`Rss(?:Anon|Shmem):\s+(\d+)`)

func (s *server) watchMemory(pid int) {
	for status := proc(pid, "status"); status != ""; status = proc(pid, "status") {
		var total int64
		for _, m := range residentLine.FindAllStringSubmatch(status, -1) {
			kib, _ := strconv.ParseInt(m[1], 10, 64)
			total += kib << 10
		}
		s.peakMemory.Store(max(total, s.peakMemory.Load()))
		time.Sleep(100 * time.Millisecond)
	}
}

// peakMB is the peak memory in millions of bytes, the stricter reading of a budget.
func (s *server) peakMB() float64 { return float64(s.peakMemory.Load()) / 1e6 }

// cpu is the user and system seconds that the server has used, over all its starts.
func (s *server) cpu() float64 {
	if s.cmd == nil {
		return s.exitedCPU
	}
	_, stat, _ := strings.Cut(proc(s.cmd.Process.Pid, "stat"), ") ")
	fields := strings.Fields(stat)
	user, _ := strconv.ParseFloat(fields[11], 64)
	system, _ := strconv.ParseFloat(fields[12], 64)
	return s.exitedCPU + (user+system)/100
}

// settle waits until what was written is visible and background work has stopped.
func (s *server) settle() {
	if s.name == victoria {
		_, err := s.call("GET", "/internal/force_flush", nil)
		must(err)
	}
	for range 300 {
		before := s.cpu()
		time.Sleep(time.Second)
		if s.cpu()-before < 0.05 {
			return
		}
	}
}

// command runs one of Halite's own subcommands against s and returns what it prints.
func (s *server) command(args ...string) []byte {
	cmd := exec.Command(s.program, append(args, "--url", s.url)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	must(err)
	return out
}

// compact asks for the server's fullest compaction. VictoriaMetrics' goes on after the call.
func (s *server) compact() {
	paths := map[string]string{halite: "/api/v1/admin/compact", victoria: "/internal/force_merge", prometheus: "/api/v1/admin/tsdb/snapshot"}
	_, err := s.call("POST", paths[s.name], nil)
	must(err)
}
