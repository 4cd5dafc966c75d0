package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A server is one program under measurement, run with its default settings
// but for the memory budget, if a scenario gives one.
type server struct {
	name, program string
	home, url     string
	memory        string
	flags         []string
	putAddress    string // takes OpenTSDB's lines and /api/put
	grpc          func() grpcClients
	isProfiled    bool
	stopProfile   func()
	cmd           *exec.Cmd
	exitedCPU     float64      // seconds used by its earlier processes
	peakMemory    atomic.Int64 // anonymous and shared resident bytes
}

// started are all servers so far. startedMu is held to add one.
var (
	started   []*server
	startedMu sync.Mutex
)

// killAll is for the exit: no server can be added after it.
func killAll() {
	startedMu.Lock()
	for _, s := range started {
		s.discard()
	}
}

// scratchDir returns a directory that is removed on exit.
func scratchDir() string {
	return prepareServer(options{}, "").home
}

func newServer(o options, name string, flags ...string) *server {
	s := prepareServer(o, name, flags...)
	s.start()
	return s
}

func prepareServer(o options, name string, flags ...string) *server {
	s := &server{name: name, program: name, memory: o.memory, flags: flags, isProfiled: o.profile != "" && name == halite}
	for _, dir := range filepath.SplitList(o.bin) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			s.program = path
		}
	}
	var err error
	s.home, err = os.MkdirTemp("", "halite-bench-")
	must(err)
	startedMu.Lock()
	defer startedMu.Unlock()
	started = append(started, s)
	return s
}

func (s *server) dataDir() string { return filepath.Join(s.home, "data") }

func (s *server) arguments(addr string) []string {
	args, budget := []string{"serve", "--data-dir", s.dataDir(), "--listen", addr}, "--memory="
	switch s.name {
	case victoria:
		args = []string{"-storageDataPath=" + s.dataDir(), "-httpListenAddr=" + addr, "-opentsdbListenAddr=" + s.putAddress, "-retentionPeriod=10y"}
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

// freeAddresses returns two that differ.
func freeAddresses() (addresses [2]string) {
	for i := range addresses {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(err)
		addresses[i] = l.Addr().String()
		defer func() { must(l.Close()) }()
	}
	return addresses
}

// start returns how long the server took to become ready.
func (s *server) start() time.Duration {
	free := freeAddresses()
	addr := free[0]
	if s.putAddress = addr; s.name == victoria {
		s.putAddress = free[1]
	}
	logFile, err := os.Create(filepath.Join(s.home, "log"))
	must(err)

	cmd := exec.Command(s.program, s.arguments(addr)...)
	cmd.Stdout, cmd.Stderr = logFile, logFile
	began := time.Now()
	must(cmd.Start())
	must(logFile.Close())
	s.url, s.cmd, s.grpc = "http://"+addr, cmd, dialLater(addr)
	go s.watchMemory(cmd.Process.Pid)
	poll(2*time.Minute, func() bool {
		_, err = s.call("GET", "/-/ready", nil)
		return err == nil || strings.Contains(proc(cmd.Process.Pid, "stat"), ") Z ")
	})
	if err != nil {
		said, _ := os.ReadFile(logFile.Name())
		must(fmt.Errorf("%s did not become ready:\n%s", s.name, said))
	}
	if s.isProfiled {
		s.stopProfile = collectProfiles(s.url)
	}
	return time.Since(began)
}

// poll calls done until it holds or the time is up. Its pauses grow, to stay a small part of the wait.
func poll(limit time.Duration, done func() bool) {
	for began := time.Now(); !done() && time.Since(began) < limit; {
		time.Sleep(max(time.Millisecond/2, time.Since(began)/100))
	}
}

func (s *server) finishProfile() {
	if s.stopProfile != nil {
		s.stopProfile()
	}
}

func (s *server) stop(signal syscall.Signal) {
	if s.cmd != nil {
		s.finishProfile()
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
	var reply bytes.Buffer
	if err := exchange(method, s.url+path, nil, &reply); err != nil {
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	return reply.Bytes(), nil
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
	// The clock that clock_getcpuclockid(3) names, which is finer than the ticks in /proc.
	var used unix.Timespec
	must(unix.ClockGettime(int32(^s.cmd.Process.Pid<<3|2), &used))
	return s.exitedCPU + float64(used.Nano())/1e9
}

// settle waits until what was written is visible and background work has stopped.
func (s *server) settle() {
	if s.name == victoria {
		_, err := s.call("GET", "/internal/force_flush", nil)
		must(err)
	}
	const window = time.Second / 4
	for range 1200 {
		before := s.cpu()
		time.Sleep(window)
		if s.cpu()-before < 0.05*window.Seconds() {
			return
		}
	}
}

// run runs a program to its end.
func run(out io.Writer, program string, args ...string) error {
	var said strings.Builder
	cmd := exec.Command(program, args...)
	if cmd.Stderr = &said; out != io.Discard { // the null device costs less than a pipe
		cmd.Stdout = out
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, &said)
	}
	return nil
}

// command runs one of Halite's own subcommands against s.
func (s *server) command(args ...string) {
	must(run(io.Discard, s.program, append(args, "--url", s.url)...))
}

// compact asks for the server's fullest compaction. VictoriaMetrics' goes on after the call.
func (s *server) compact() {
	paths := map[string]string{halite: "/api/v1/admin/compact", victoria: "/internal/force_merge", prometheus: "/api/v1/admin/tsdb/snapshot"}
	_, err := s.call("POST", paths[s.name], nil)
	must(err)
}
