//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "halite-e2e-")
	if err != nil {
		log.Fatal(err)
	}
	binary = filepath.Join(dir, "halite")
	// With the Makefile's flags, so that what "make build" has compiled is only linked.
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s", "-o", binary, "../cmd/halite")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err = build.Run(); err == nil {
		m.Run()
	}
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

// command prepares a program that sees none of the developer's own settings.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HALITE_") })
	return cmd
}

// run runs a program to its end, and requires the given exit status.
func run(t testing.TB, status int, program string, args ...string) (stdout, stderr string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), servertest.Patience)
	defer cancel()
	var out, errOut bytes.Buffer
	cmd := command(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err := cmd.Run()
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "%s: %v\n%s", cmd, err, &errOut)
	return out.String(), errOut.String()
}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, l.Close())
	return l.Addr().String()
}

// A daemon is a server that can be restarted on the same address and data.
type daemon struct {
	servertest.Client
	address, dir string
	argv         []string
	log          *os.File
	cmd          *exec.Cmd
}

// newDaemon's server is killed when the test ends, and shows its log if the test has failed.
func newDaemon(t *testing.T) *daemon {
	d := &daemon{address: freeAddress(t), dir: filepath.Join(t.TempDir(), "data")}
	d.Client = servertest.Client{T: t, URL: "http://" + d.address}
	var err error
	d.log, err = os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	t.Cleanup(func() {
		if d.cmd != nil {
			_ = d.cmd.Wait() // the end of the test's context has killed it
		}
		if t.Failed() {
			t.Logf("%s:\n%s", d.argv[0], d.logged())
		}
		require.NoError(t, d.log.Close())
	})
	return d
}

func startHalite(t *testing.T, flags ...string) *daemon {
	d := newDaemon(t)
	d.argv = append([]string{binary, "serve", "--data-dir", d.dir, "--listen", d.address}, flags...)
	d.start()
	return d
}

func (d *daemon) start() {
	cmd := command(d.T.Context(), d.argv[0], d.argv[1:]...)
	cmd.Stdout, cmd.Stderr = d.log, d.log
	require.NoError(d.T, cmd.Start())
	d.cmd = cmd
	d.AwaitReadiness(http.StatusOK)
}

// stop requires that any signal but SIGKILL ends in exit status 0.
func (d *daemon) stop(signal syscall.Signal) {
	require.NoError(d.T, d.cmd.Process.Signal(signal))
	err := d.cmd.Wait()
	d.cmd = nil
	http.DefaultClient.CloseIdleConnections()
	if signal != syscall.SIGKILL {
		require.NoError(d.T, err)
	}
}

func (d *daemon) restart(signal syscall.Signal) {
	d.stop(signal)
	d.start()
}

func (d *daemon) logged() string { return readText(d.T, d.log.Name()) }

// halite runs a command against the server and returns what it prints.
func (d *daemon) halite(args ...string) string {
	d.T.Helper()
	stdout, _ := run(d.T, 0, binary, append(args, "--url", d.URL)...)
	return stdout
}

func readText(t testing.TB, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
