//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster"
)

// steady is for tests of what happens while no server fails: no lease lapses, however busy the machine.
var steady = []string{"--lease", "2m"}

func TestRollingRestartAndGrowth(t *testing.T) {
	c := startCluster(t, steady...)
	tr := c.startTraffic()
	for _, s := range c.servers() {
		const handedOver = `halite_cluster_regions_opened_total{cause="drain"}`
		other := c.servers()[1]
		before := c.metric(other, handedOver)
		s.signal(syscall.SIGTERM)
		s.awaitExit(t, 0)
		c.awaitMetric(other, handedOver, func(n float64) bool { return n > before })
		// Its lease has minutes to run, so it must have given that up.
		c.awaitStatus("it to be gone", func(s cluster.Status) bool { return len(s.Servers) == 2 })
		c.restart(s)
		c.awaitSpread()
	}
	c.add(1)
	tr.finish()
}

func TestDrainAndMove(t *testing.T) {
	c := startCluster(t, steady...)
	tr := c.startTraffic()
	master, others := c.cast()
	owns := func(s *node) bool {
		return slices.ContainsFunc(c.regions(), func(r cluster.Region) bool { return r.Owner == s.address() })
	}
	refused := func(mention string, args ...string) {
		t.Helper()
		_, err := halite(append(args, "--url", others[1].url)...)
		require.ErrorContains(t, err, mention)
	}

	c.run(master, "drain")
	require.False(t, owns(master))
	c.run(others[1], "drain", others[0].address())
	require.False(t, owns(others[0]))
	c.awaitOutput(others[0], master.address()+` +0 .* draining, master`, "status")
	tr.awaitProgress()

	id := fmt.Sprint(c.regions()[0].ID)
	refused("no other server", "drain")
	refused("no server at", "drain", "127.0.0.1:1")
	refused("it is draining", "region", "move", id, master.address())
	refused("no region 999", "region", "move", "999", others[1].address())
	c.run(master, "drain", "--undo")
	c.run(master, "drain", "--undo", others[0].address())
	c.awaitSpread()

	for _, to := range c.servers() {
		c.run(pick(c.servers()), "region", "move", id, to.address())
		c.awaitOutput(to, `(?m)^`+id+` +\S+ +`+to.address()+` .* pinned$`, "region", "list")
	}
	c.run(master, "region", "release", id)
	await(t, "the release to show", func() bool { return !c.regions()[0].Pinned })
	c.awaitOutput(master, `default +`+id+` .* move +operator`, "region", "activity")
	await(t, "load and its history", func() bool {
		return slices.ContainsFunc(c.regions(), func(r cluster.Region) bool { return r.Writes > 0 && r.Reads > 0 && len(r.History) > 0 })
	})
	tr.finish()
}

func sumOfBallast(t *testing.T, server string, at int64) (sum float64) {
	t.Helper()
	retry(t, func() error {
		second := strconv.FormatInt(at/1000, 10)
		result, err := query(t.Context(), server, "query_range", url.Values{"query": {"sum(ballast)"}, "start": {second}, "end": {second}, "step": {"1"}})
		if len(result) > 0 {
			sum = float64(result[0].Values[0].Value)
		}
		return err
	})
	return sum
}

func TestEachOperationWorksThroughAnyServer(t *testing.T) {
	c := startCluster(t, steady...)
	s, at := c.servers(), anHourAgo()
	c.run(s[0], "table", "create", "team", "--pre-split", "2")
	writeBallast(t, s[1].url+"/t/team", at)
	require.EqualValues(t, ballastSeries, sumOfBallast(t, s[2].url+"/t/team", at))
	require.Zero(t, sumOfBallast(t, s[2].url, at))
	c.awaitOutput(s[2], `team +2 +200 `, "table", "list")

	c.run(s[1], "table", "alter", "team", "--retention", "30d")
	for _, through := range s {
		require.Contains(t, c.run(through, "table", "describe", "team"), "30d")
	}

	writeBallast(t, s[0].url, at)
	for _, operation := range []string{"flush", "flush", "compact"} {
		writeBallast(t, s[0].url, at+1)
		c.run(pick(s), operation)
		for _, r := range c.regions() {
			require.Zero(t, r.MemStoreBytes)
			require.True(t, r.Runs == 1 || r.Runs > 1 && operation == "flush", "%+v", r)
		}
	}
	parent := c.regionOn(s[0])
	c.run(s[1], "region", "split", fmt.Sprint(parent.ID))
	require.Contains(t, c.run(s[2], "region", "list"), parent.Span.Halves()[0].String())
	c.awaitOutput(s[2], `Regions +19\nSeries +400\n`, "status")
	c.run(s[2], "clock", "confirm")

	backup := filepath.Join(c.dir, "backup")
	writeBallast(t, s[0].url, at-600_000)
	c.run(s[1], "backup", backup)
	_, err := halite("restore", backup, "--data-dir", filepath.Join(c.dir, "restored"))
	require.NoError(t, err)
	_, restored := c.startAlone("restored")
	require.EqualValues(t, ballastSeries, sumOfBallast(t, restored, at-600_000))
	require.EqualValues(t, ballastSeries, sumOfBallast(t, restored+"/t/team", at))

	c.run(s[2], "table", "drop", "team")
	for _, through := range s {
		_, err := send(t.Context(), http.MethodGet, through.url+"/t/team/api/v1/labels", nil)
		require.ErrorContains(t, err, "404")
	}
}

func TestANodeGrowsIntoACluster(t *testing.T) {
	c, at := newCluster(t, steady...), anHourAgo()
	_, alone := c.startAlone("alone")
	writeBallast(t, alone, at)
	backup := newFolder()
	for _, args := range [][]string{{"backup", backup, "--url", alone}, {"restore", backup, "--bucket", c.bucket}} {
		_, err := halite(args...)
		require.NoError(t, err)
	}
	c.startEtcd()
	c.add(2)
	c.awaitSpread()
	require.EqualValues(t, ballastSeries, sumOfBallast(t, c.servers()[1].url, at))
}

func TestALoneServerIsReplacedFromItsBucket(t *testing.T) {
	c, at := newCluster(t), anHourAgo()
	first, address := c.startAlone("first", "--bucket", c.bucket)
	writeBallast(t, address, at)
	_, address = c.startAlone("second", "--bucket", c.bucket)
	require.EqualValues(t, ballastSeries, sumOfBallast(t, address, at))
	first.awaitExit(t, 1)
	require.Contains(t, first.logged(), "fenced")
}

func TestAServerWaitsForEtcd(t *testing.T) {
	c := newCluster(t)
	launch := func(name string) (*process, string) {
		address := loopback(freePorts(1))
		p := c.launch(name, binary, "serve", "--data-dir", filepath.Join(c.dir, name), "--listen", address, "--bucket", c.bucket, "--etcd", "http://"+loopback(c.etcdPort))
		await(t, "a warning", func() bool { return strings.Contains(p.logged(), "etcd has failed") })
		return p, "http://" + address
	}
	patient, address := launch("patient")
	stopped, _ := launch("stopped")
	stopped.signal(syscall.SIGTERM)
	stopped.awaitExit(t, 0)
	c.startEtcd()
	awaitReady(t, patient, address)
}
