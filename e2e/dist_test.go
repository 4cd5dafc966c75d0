//go:build e2e

package e2e

import (
	"context"
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const distVersion = "1.2.3-rc.1"

var makeDist = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(filepath.Dir(binary), "dist")
	output, err := command(context.Background(), "make", "-C", "..", "dist", "PLATFORMS=linux/"+runtime.GOARCH, "DIST="+dir, "VERSION=v"+distVersion).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("make dist: %w\n%s", err, output)
	}
	return dir, nil
})

// dist returns the folder that "make dist" has filled for this machine's platform.
func dist(t *testing.T) string {
	dir, err := makeDist()
	require.NoError(t, err)
	return dir
}

// doMainJob runs a server's command, and writes, queries and opens the UI across a restart.
func doMainJob(t *testing.T, argv ...string) {
	version, _ := run(t, 0, argv[0], "version")
	require.Contains(t, version, "halite v"+distVersion+" ")
	d := newDaemon(t)
	d.argv = append(argv, "--data-dir", d.dir, "--listen", d.address)
	d.start()
	d.Write("m", at(1, 7))
	d.restart(syscall.SIGTERM)
	d.Query("m", 1).Is(200, `"7"`)
	script := regexp.MustCompile(`assets/[\w.-]+\.js`).FindString(d.Call("GET /", nil).Is(200).Body)
	require.NotEmpty(t, script, "the UI is missing")
	d.Call("GET /"+script, nil).Is(200)
	d.stop(syscall.SIGTERM)
}

func TestArchive(t *testing.T) {
	dir, name := t.TempDir(), "halite_"+distVersion+"_linux_"+runtime.GOARCH
	verified, _ := run(t, 0, "env", "-C", dist(t), "LC_ALL=C", "sha256sum", "--check", "SHA256SUMS")
	require.Equal(t, 2, strings.Count(verified, ": OK"))
	run(t, 0, "tar", "-C", dir, "-xzf", filepath.Join(dist(t), name+".tar.gz"))
	dir = filepath.Join(dir, name)
	for _, file := range []string{"LICENSE", "README.md", "docs/install.md", "completions/halite.zsh", "grafana/provisioning/datasources/halite.yaml"} {
		require.FileExists(t, filepath.Join(dir, file))
	}
	notices := readText(t, dir, "THIRD-PARTY-NOTICES")
	for _, part := range []string{"Go", "github.com/cockroachdb/pebble/v2", "The web UI"} {
		require.True(t, regexp.MustCompile("======== "+part+"\n\n[^=]*Copyright").MatchString(notices), part)
	}

	executable, err := elf.Open(filepath.Join(dir, "halite"))
	require.NoError(t, err)
	defer executable.Close()
	require.False(t, slices.ContainsFunc(executable.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), "not static")
	doMainJob(t, filepath.Join(dir, "halite"), "serve")

	completed, _ := run(t, 0, "bash", "-c", `source "$1/completions/halite.bash"
		COMP_LINE='halite table cr' COMP_POINT=15 && _halite "$1/halite" && echo "${COMPREPLY[@]}"`, "bash", dir)
	require.Equal(t, "create\n", completed)
}

// The package is only unpacked, so that the machine stays as it is.
func TestDebianPackage(t *testing.T) {
	root, deb := filepath.Join(t.TempDir(), "root"), filepath.Join(dist(t), "halite_"+distVersion+"_"+runtime.GOARCH+".deb")
	run(t, 0, "dpkg-deb", "--raw-extract", deb, root)
	require.Contains(t, readText(t, root, "DEBIAN/control"), "Version: 1.2.3~rc.1\nArchitecture: "+runtime.GOARCH+"\n")
	require.Equal(t, "/etc/halite/halite.yaml\n", readText(t, root, "DEBIAN/conffiles"))
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		run(t, 0, "sh", "-n", filepath.Join(root, "DEBIAN", script))
	}
	for _, file := range []string{"doc/halite/copyright", "bash-completion/completions/halite", "zsh/vendor-completions/_halite", "fish/vendor_completions.d/halite.fish"} {
		require.FileExists(t, filepath.Join(root, "usr/share", file))
	}
	listing, _ := run(t, 0, "dpkg-deb", "--contents", deb)
	for line := range strings.Lines(listing) {
		require.Regexp(t, `^[d-]rw[x-]r-[x-]r-[x-] root/root `, line)
	}

	unit := readText(t, root, "lib/systemd/system/halite.service")
	require.Contains(t, unit, "\nUser=halite\n")
	start := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1]
	doMainJob(t, strings.Fields(strings.ReplaceAll(" "+start, " /", " "+root+"/"))...)
}
