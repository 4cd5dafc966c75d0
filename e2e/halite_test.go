//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/server/servertest"
)

var at = servertest.At

func TestAcknowledgedWritesSurviveSIGKILL(t *testing.T) {
	d := startHalite(t)
	var want []string
	for i := range int64(10) {
		d.Write("m", at(i, float64(i)))
		d.Write(fmt.Sprintf(`born{life="%d"}`, i), at(i, 1))
		d.restart(syscall.SIGKILL)

		want = append(want, fmt.Sprintf(`[%d,"%d"]`, i, i))
		d.Query("m[1m]", i).Is(200, "["+strings.Join(want, ",")+"]")
		d.Query("count(born)", i).Is(200, fmt.Sprintf(`[%d,"%d"]`, i, i+1))
		if i == 4 {
			d.halite("flush")
		}
	}
}

func TestDataDirectoryIsLockedAndPrivate(t *testing.T) {
	d := startHalite(t)
	d.Write("m", at(1, 7))
	_, stderr := run(t, 1, binary, "serve", "--data-dir", d.dir, "--listen", "127.0.0.1:0")
	require.Contains(t, stderr, "another server")
	d.Query("m", 1).Is(200, `"7"`)

	d.stop(syscall.SIGTERM)
	require.NoError(t, filepath.Walk(d.dir, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, path)
		return nil
	}))
}

func TestRefusalsAtStart(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	check := func(status int, mention string, flags ...string) {
		t.Helper()
		_, stderr := run(t, status, binary, append([]string{"serve", "--data-dir", dir, "--listen", "127.0.0.1:0"}, flags...)...)
		require.Contains(t, stderr, mention)
		require.NoDirExists(t, dir)
	}
	check(1, "--allow-anonymous", "--listen", "192.0.2.1:0")
	check(1, "address already in use", "--listen", startHalite(t).address)
	check(1, "minimum of 128 MiB", "--memory", "4MB")
	check(2, "minimum of one hour", "--retention", "12m")
	check(2, "unknown key", "--config", writeFile(t, "retension: 30d"))
}

func TestAnOperatorsDay(t *testing.T) {
	d := startHalite(t, "--config", writeFile(t, "self-monitor: true\nretention: 30d\nmemory: 1GB\npre-split: 2\nlog-format: json\n"))
	require.Eventually(t, func() bool {
		return strings.Contains(d.halite("query", "up"), `up{instance="`+d.address+`", job="halite"}`)
	}, servertest.Patience, 10*time.Millisecond)
	d.Call("POST /api/v1/write", servertest.WriteBody(t, "m", at(1, 1))).Is(400, "oldest accepted time")

	now := time.Now().Unix()
	d.halite("table", "create", "team", "--pre-split", "1", "--retention", "7d")
	d.halite("table", "alter", "team", "--retain", `{env="dev"}=1d`)
	d.Table("team").Write(`m{env="dev"}`, at(now, 1))
	d.Table("team").Write(`m{env="prod"}`, at(now, 2))
	d.halite("flush")
	region := strings.Fields(strings.Split(d.halite("region", "list", "--table", "team"), "\n")[1])[0]
	d.halite("region", "split", region, "--table", "team")
	d.halite("delete", `{env="dev"}`, "--table", "team")
	d.halite("compact")

	d.argv = append(d.argv, "--pre-split", "8")
	d.restart(syscall.SIGINT)
	require.Regexp(t, `^__name__,env,time,value\nm,prod,\S+,2\n$`, d.halite("query", "m", "--table", "team", "-o", "csv"))
	require.Regexp(t, `(?s)\{env="dev"\} for 1d.*0000-7fff.*8000-ffff`, d.halite("table", "describe", "team"))
	d.halite("table", "drop", "team")
	require.Regexp(t, `Tables +1\nRegions +2\n`, d.halite("status"))

	d.stop(syscall.SIGTERM)
	require.Contains(t, d.logged(), "the stored layout wins")
	for line := range strings.Lines(d.logged()) {
		require.True(t, json.Valid([]byte(line)), line)
	}
}
