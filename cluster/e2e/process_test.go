//go:build e2e

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	service    = "../local/service.sh"
	bucketName = "halite"
	// patience is how long a test waits for something that must happen.
	patience = 3 * time.Minute
)

var binary, s3Address string

func TestMain(m *testing.M) {
	flag.StringVar(&binary, "halite", "../../halite", "the binary to test")
	flag.Parse()
	dir, err := os.MkdirTemp("", "halite-cluster-")
	if err == nil {
		err = errors.Join(withServices(dir, m), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// withServices starts one S3 server for all tests, since it takes long to start.
func withServices(dir string, m *testing.M) error {
	port := freePorts(8)
	s3Address = loopback(port)
	s3, err := launch(filepath.Join(dir, "s3.log"), service, "s3", filepath.Join(dir, "s3"), strconv.Itoa(port))
	if err != nil {
		return err
	}
	defer s3.kill()
	if out, err := command(context.Background(), service, "bucket", strconv.Itoa(port), bucketName).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s\nS3 server:\n%s", err, out, s3.logged())
	}
	m.Run()
	return nil
}

// command prepares a program that sees none of the developer's own settings or keys, and dies with the test.
func command(ctx context.Context, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "HALITE_") || strings.HasPrefix(v, "AWS_") || strings.HasPrefix(v, "ETCD")
	})
	cmd.Env = append(cmd.Env, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test-secret", "AWS_REGION=us-east-1", "AWS_ENDPOINT_URL=http://"+s3Address)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// halite runs a command to its end, and returns all that it prints.
func halite(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := command(ctx, append([]string{binary}, args...)...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("halite %v: %w: %s", args, err, out)
	}
	return string(out), err
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

var ports = struct {
	sync.Mutex
	next int
}{next: 10_000 + rand.IntN(20_000)}

// freePorts returns the first of n in a row. They lie below those that the kernel
// gives to connections, so a server that is down does not lose its port.
func freePorts(n int) int {
	ports.Lock()
	defer ports.Unlock()
	for free := 0; free < n; ports.next++ {
		if l, err := net.Listen("tcp", loopback(ports.next)); err == nil && l.Close() == nil {
			free++
		} else {
			free = 0
		}
	}
	return ports.next - n
}

type process struct {
	cmd     *exec.Cmd
	logPath string
	ended   chan struct{}
}

func launch(logPath string, argv ...string) (*process, error) {
	logFile, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	p := &process{command(context.Background(), argv...), logPath, make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = logFile, logFile
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	return p, nil
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.ended
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) awaitExit(t *testing.T, status int) {
	t.Helper()
	await(t, "a process to end", p.hasEnded)
	require.Equal(t, status, p.cmd.ProcessState.ExitCode())
}

func (p *process) logged() string {
	text, _ := os.ReadFile(p.logPath)
	return string(text)
}

// retry returns once try has succeeded. Unlike require.Eventually, it calls try on the test's goroutine.
func retry(t *testing.T, try func() error) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		require.Less(t, time.Since(began), patience, "%v", err)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	retry(t, func() error {
		if !holds() {
			return errors.New("still waiting for " + what)
		}
		return nil
	})
}
