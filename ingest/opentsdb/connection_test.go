package opentsdb_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server"
	"github.com/halitedb/halite/server/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type peer struct {
	*net.TCPConn
	t testing.TB
}

func dial(c servertest.Client) peer {
	conn, err := net.Dial("tcp", strings.TrimPrefix(c.URL, "http://"))
	require.NoError(c.T, err)
	c.T.Cleanup(func() { _ = conn.Close() })
	require.NoError(c.T, conn.SetDeadline(time.Now().Add(servertest.Patience)))
	return peer{conn.(*net.TCPConn), c.T}
}

func (p peer) send(text string) peer {
	_, err := io.WriteString(p, text)
	require.NoError(p.t, err)
	return p
}

// finish returns all replies, once the server has closed its side too.
func (p peer) finish() string {
	require.NoError(p.t, p.CloseWrite())
	replies, err := io.ReadAll(p)
	require.NoError(p.t, err)
	return string(replies)
}

func (p peer) readLine() string {
	line, err := bufio.NewReader(p).ReadString('\n')
	require.NoError(p.t, err)
	return line
}

func manyLines(n int, between string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "put many %d %d host=h%d\n%s", 1+i/100, i, i%100, between)
	}
	return text.String()
}

func hasMany(c servertest.Client, n int) bool {
	return strings.Contains(c.Call("GET /api/query?start=0&m=sum:0all-count:many", nil).Body, fmt.Sprintf(`{"0":%d.0}`, n))
}

func awaitMany(c servertest.Client, n int) {
	c.T.Helper()
	require.Eventually(c.T, func() bool { return hasMany(c, n) }, servertest.Patience, 5*time.Millisecond)
}

func TestOneBadLineFailsAlone(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	cases := [][2]string{
		{"put m 1 1", "put: illegal argument: not enough arguments (need least 4, got 3)"},
		{"put m 1 1 a=b:c", `put: illegal argument: invalid tag value ("b:c"): illegal character: ':'`},
		{"put m 1 x a=b", `put: invalid value: "x"`},
		{"put m 9999999999999 1 a=b", "put: illegal argument: a sample at 2286"},
		{"put m 1 1 a=" + strings.Repeat("b", 10_000), "put: illegal argument: the line is over the limit of 8192 bytes"},
		{"put m 1 1 a=" + strings.Repeat("b", 2_000_000), "put: illegal argument: the line is over the limit of 8192 bytes"},
		{"diediedie", "unknown command: diediedie.  Try `help'."},
		{"", "unknown command: .  Try `help'."},
		{"\x1b[31mfailed: GET / HTTP/1.1", "unknown command: "},
		{strings.Repeat("\x00", 20_000), "put: illegal argument: the line is over the limit of 8192 bytes"},
		{"status", "ok"},
		{"help", "available commands: "},
	}
	p := dial(c)
	for i, bad := range cases {
		p.send(fmt.Sprintf("%s\nput many %d 1 a=b\n", bad[0], i+1))
	}
	replies := strings.Split(p.send("put many 99 1 a=cut").finish(), "\n")
	require.Len(t, replies, len(cases)+2)
	for i, bad := range cases {
		require.True(t, strings.HasPrefix(replies[i], bad[1]), replies[i])
	}
	require.Contains(t, replies[len(cases)], "in the middle of a line")
	require.True(t, hasMany(c, len(cases)))
}

func TestWhatWritersSend(t *testing.T) {
	c := servertest.Start(t, server.Options{})

	tcollector := dial(c)
	require.Contains(t, tcollector.send("version\n").readLine(), "net.opentsdb 2.4.0 built at revision")
	require.Contains(t, dial(c).send("put tcollector.reader.lines 1 5  host=h\nstats\n").finish(), "\ntsd.datapoints.added ")
	stored(c, "tcollector.reader.lines", `{"1000":5}`)

	replies := dial(c).send("put load 1 0.25 fqdn=h  \r\nput load 2 inf fqdn=h  \r\nput load 3 -nan fqdn=h  \r\n" +
		"put load 4 18446744073709551615 fqdn=h  \r\nput load 5 1e+06 fqdn=h  \r\n").finish()
	require.Equal(t, 3, strings.Count(replies, "put: invalid value: "))
	stored(c, "load", `{"1000":0.25,"5000":1000000.0}`)

	require.NoError(t, dial(c).Close()) // Telegraf's trial at its start
	replies = dial(c).send("put cpu_idle 1 99.500000 a=1 b=2 c=3 d=4 e=5 f=6 g=7 h=8 i=9\nput untagged 1 1 \n").finish()
	require.Equal(t, "put: illegal argument: not enough arguments (need least 4, got 3)\n", replies)
	stored(c, "cpu_idle", `"i":"9"`, `{"1000":99.5}`)

	slow := dial(c)
	for _, b := range []byte("put slow 1 9007199254740993 a=b\r\n") {
		slow.send(string(b))
	}
	require.Empty(t, slow.finish())
	stored(c, "slow", `{"1000":9007199254740993}`)
}

func TestErrorsAndLinesDoNotWaitForMore(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	p := dial(c).send(manyLines(3, "") + "put unfinished")
	awaitMany(c, 3)
	require.Contains(t, p.send("\n").readLine(), "not enough arguments")
}

func TestAPeerThatNeverReadsStallsNothing(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	p := dial(c)
	require.NoError(t, p.SetReadBuffer(4096))
	p.send(manyLines(100, strings.Repeat("stats\n", 300)+"put bad\n"))
	awaitMany(c, 100)
}

func TestLinesAreDurableBeforeTheClose(t *testing.T) {
	disk := vfs.NewCrashableMem()
	c := servertest.Start(t, server.Options{Store: regions.Options{FS: disk}})
	require.Empty(t, dial(c).send(manyLines(50_000, "")).finish())
	require.True(t, hasMany(servertest.Start(t, server.Options{Store: regions.Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})}}), 50_000))
}

func TestShutdownStoresWhatWasSent(t *testing.T) {
	opts := server.Options{Store: regions.Options{FS: vfs.NewMem()}}
	c, stop := servertest.Launch(t, opts)
	c.AwaitReadiness(http.StatusOK)
	p := dial(c)
	p.send("status\n").readLine()
	p.send(manyLines(30_000, ""))
	stop()
	require.True(t, hasMany(servertest.Start(t, opts), 30_000))
}

func TestShutdownLogsAWriterThatItCutsOff(t *testing.T) {
	var log bytes.Buffer
	c, stop := servertest.Launch(t, server.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	c.AwaitReadiness(http.StatusOK)
	p := dial(c)
	p.send("status\n").readLine()
	var writer sync.WaitGroup
	writer.Go(func() {
		lines := []byte(strings.Repeat(fmt.Sprintf("%-8000s\n", "put m 1 1 a=b"), 100))
		for err := error(nil); err == nil; {
			_, err = p.Write(lines)
		}
	})
	stop()
	_ = p.Close()
	writer.Wait()
	require.Contains(t, log.String(), "still sending")
}

func TestLinesWaitOutAFailingDisk(t *testing.T) {
	var isFailing atomic.Bool
	var failures atomic.Int64
	disk := vfs.NewCrashableMem()
	c := servertest.Start(t, server.Options{Store: regions.Options{FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if isFailing.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			failures.Add(1)
			return errorfs.ErrInjected
		}
		return nil
	}))}})
	isFailing.Store(true)
	p := dial(c).send(manyLines(1000, ""))
	require.Eventually(t, func() bool { return failures.Load() > 0 }, servertest.Patience, time.Millisecond)
	c.Call("POST /api/put", []byte(goodPoint)).Is(http.StatusServiceUnavailable, `"code":503`)
	isFailing.Store(false)
	require.Empty(t, p.finish())
	require.True(t, hasMany(servertest.Start(t, server.Options{Store: regions.Options{FS: disk.CrashClone(vfs.CrashCloneCfg{})}}), 1000))
}

func TestOtherProtocolsAreNotTakenForLines(t *testing.T) {
	c := servertest.Start(t, server.Options{})
	for _, start := range []string{
		"POST / HTTP/1.1\r\nHost: x\r\n\r\n", "post / HTTP/1.1\r\n\r\n", "put / HTTP/1.1\r\nHost: x\r\n\r\n", "\r\nPOST / HTTP/1.1\r\n\r\n",
		"version / HTTP/1.1\r\nHost: x\r\n\r\n",
		"x /" + strings.Repeat("a", 9000) + " HTTP/1.1\r\n\r\n", "\x16\x03\x01\x02\x00\n", "\x00\x03\x00\x58\x21\x12\xa4\x42\n",
	} {
		p := dial(c).send(start + "put forged 1 1 a=b\n")
		_ = p.CloseWrite()
		_, _ = io.Copy(io.Discard, p) // it may end in a reset
		c.Call("GET /api/query?start=0&m=sum:forged", nil).Is(http.StatusBadRequest, "No such name")
	}
}
