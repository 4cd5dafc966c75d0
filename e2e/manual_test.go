//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TestManual runs the commands that the pages show. CONTRIBUTING.md has the rules.
func TestManual(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../README.md", "../CONTRIBUTING.md") {
		if script := commandsOf(t, page); script != "" {
			t.Run(filepath.Base(page), func(t *testing.T) {
				dir := t.TempDir()
				if strings.Contains(script, "SHA256SUMS") {
					require.NoError(t, os.CopyFS(dir, os.DirFS(dist(t))))
				}
				runPage(t, dir, script)
			})
		}
	}
}

var (
	codeBlock = regexp.MustCompile("(?ms)^(?:<!-- (Not tested here|The test first runs): ([^\n]+) -->\n)?```(\\w*)\n(.*?)^```$")
	namedFile = regexp.MustCompile(`^# ([\w-]+\.yaml)\n`)
)

// commandsOf returns a page's blocks as one script.
func commandsOf(t *testing.T, page string) string {
	var script strings.Builder
	for _, block := range codeBlock.FindAllStringSubmatch(readText(t, page), -1) {
		mark, note, language, code := block[1], block[2], block[3], block[4]
		require.NotContains(t, []string{"bash", "shell"}, language, "%s: commands go in sh blocks", page)
		if mark == "Not tested here" {
			continue
		}
		script.WriteString(note + "\n")
		if name := namedFile.FindStringSubmatch(code); language == "yaml" && name != nil {
			fmt.Fprintf(&script, "cat > %s <<'EOF'\n%sEOF\n", name[1], code)
		} else if language == "sh" {
			script.WriteString(code)
		}
	}
	return strings.TrimSpace(script.String())
}

var (
	backgroundServer = regexp.MustCompile(`(?m)^(halite serve.*) &$`)
	allowedFailure   = regexp.MustCompile(`(?m)^curl .*#.*\b(4\d\d)\b`)
	localBinary      = regexp.MustCompile(`(?m)(^|\| )\./halite `)
	// What would reach past the test: another server, or the machine's own set-up.
	outside = regexp.MustCompile(`\w+://\S+|[\w.-]+:\d{4}\b|\b(sudo|docker|systemctl|pkill|killall)\b|[ =]/(etc|var|usr|mnt)/`)
)

func runPage(t *testing.T, dir, script string) {
	address := privateAddress(t)
	host, port, _ := strings.Cut(address, ":")
	script = strings.NewReplacer(
		"127.0.0.1:4242", address, "localhost:4242", address, "0.0.0.0:4242", address, "127.0.0.1 4242", host+" "+port, "127.0.0.1", host,
		"prometheus:9090", address, // Halite stands in as the database to import from
		"/mnt/", "mnt/",
	).Replace(script)
	own := strings.NewReplacer("https://"+address, "", "http://"+address, "", address, "")
	require.Empty(t, outside.FindAllString(own.Replace(script), -1), "mark the block as not tested")
	script = backgroundServer.ReplaceAllString(script, "$1")
	script = allowedFailure.ReplaceAllString(script, "ALSO=$1 $0")
	script = localBinary.ReplaceAllString(script, "${1}run_halite ./halite ")

	repository, err := filepath.Abs("..")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := command(ctx, "bash", "-c", `source "$REPOSITORY/e2e/testdata/manual.bash"`+"\n"+script)
	scratch := t.TempDir()
	shell.Dir = dir
	shell.Env = append(shell.Env, "HALITE_LISTEN="+address, "HALITE_URL=http://"+address, "REPOSITORY="+repository, "SCRATCH="+scratch,
		"XDG_CACHE_HOME="+scratch, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "no_proxy=*", "NO_PROXY=*")
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Logf("%s", output)
}

// privateAddress is on a loopback host of its own, so that no other socket takes its port between two servers.
func privateAddress(t *testing.T) string {
	l, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(254), rand.N(256), 1+rand.N(254)))
	require.NoError(t, err)
	require.NoError(t, l.Close())
	return l.Addr().String()
}

// TestManualLinks follows each link to a file of the repository, and to a heading in it.
func TestManualLinks(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	top, err := filepath.Glob("../*.md")
	require.NoError(t, err)
	link, heading, punctuation := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	read := func(page string) string { return codeBlock.ReplaceAllString(readText(t, page), "") }
	hasHeading := func(page, anchor string) bool {
		return slices.ContainsFunc(heading.FindAllStringSubmatch(read(page), -1), func(h []string) bool {
			return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
		})
	}
	var broken []string
	for _, page := range append(pages, top...) {
		for _, found := range link.FindAllStringSubmatch(read(page), -1) {
			target := page
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(page), found[1])
			}
			if _, err := os.Stat(target); err != nil || found[2] != "" && !hasHeading(target, found[2]) {
				broken = append(broken, page+": "+found[0])
			}
		}
	}
	require.Empty(t, broken)
}
