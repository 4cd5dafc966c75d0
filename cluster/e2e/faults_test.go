//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
)

const (
	rejoins    = "halite_cluster_rejoins_total"
	leaseValid = "halite_cluster_lease_valid"
)

// destroy kills a server and wipes its disk.
func (c *testCluster) destroy(s *node) {
	s.kill()
	require.NoError(c.t, os.RemoveAll(s.dir))
}

func TestKillEachServer(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	for i, s := range c.servers() {
		c.destroy(s)
		// One comes back while its old lease still runs.
		if i > 0 {
			tr.awaitProgress()
		}
		c.restart(s)
		c.awaitSpread()
		tr.awaitProgress()
	}
	tr.finish()
}

// killAt kills a server when it makes a PUT that matches: before that lands, or just after.
func (s *node) killAt(matches func(name string) bool, landed bool) {
	s.toBucket.meddle(func(w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
		if r.Method != http.MethodPut || !matches(path.Base(r.URL.Path)) {
			pass(w, r)
			return
		}
		if landed {
			pass(httptest.NewRecorder(), r)
		}
		s.kill()
		panic(http.ErrAbortHandler)
	})
}

func TestKillTheMasterInMidSplit(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	// A split writes the catalog for ids, the daughters' records, the parent's, which commits it, and the catalog again.
	for _, landed := range []bool{false, true} {
		master, others := c.cast()
		known := c.regions()
		var hasDaughters atomic.Bool
		master.killAt(func(name string) bool {
			if strings.HasPrefix(name, "region-") && !slices.ContainsFunc(known, func(r cluster.Region) bool { return tsdb.RecordName(r.ID) == name }) {
				hasDaughters.Store(true)
			}
			return name == regions.CatalogName && hasDaughters.Load()
		}, landed)
		var parent cluster.Region
		await(t, "the master to die", func() bool {
			parent = c.regionOn(master)
			_, _ = halite("region", "split", fmt.Sprint(parent.ID), "--url", others[0].url)
			return master.hasEnded()
		})
		c.destroy(master)
		tr.awaitProgress()
		await(t, "the split to be finished", func() bool {
			return slices.ContainsFunc(c.regions(), func(r cluster.Region) bool { return r.Span == parent.Span.Halves()[1] })
		})
		c.restart(master)
	}
	tr.finish()
}

// killInFailover kills a server, and then another as it takes over its first region.
func (c *testCluster) killInFailover(first, second *node) {
	records := map[string]bool{}
	c.regionOn(first)
	for _, r := range c.regions() {
		records[tsdb.RecordName(r.ID)] = r.Owner == first.address()
	}
	second.killAt(func(name string) bool { return records[name] }, true)
	c.destroy(first)
	c.awaitStatus("the failover", func(s cluster.Status) bool { return len(s.Servers) < 3 && s.UnservedRegions == 0 })
	c.destroy(second) // in case it was given none of them
}

func TestKillTheMasterInMidFailover(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	master, others := c.cast()
	c.killInFailover(others[0], master)
	tr.awaitProgress()
	c.restart(master)
	tr.finish()
}

func TestKillTwoServersInARow(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	_, others := c.cast()
	c.destroy(others[0])
	// The second has writes of its own, on top of the first one's WAL.
	tr.awaitProgress()
	c.destroy(others[1])
	tr.awaitProgress()
	c.add(2)

	master, others := c.cast()
	c.killInFailover(master, others[0])
	tr.finish()
}

func TestPausePastTheLease(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	for _, pauseMaster := range []bool{false, true} {
		sleeper, others := c.cast()
		if !pauseMaster {
			sleeper = others[0]
		}
		before := c.metric(sleeper, rejoins)
		sleeper.pause()
		c.awaitStatus("the failover", func(s cluster.Status) bool { return len(s.Servers) == 2 && s.UnservedRegions == 0 })
		tr.awaitProgress()
		// These wait in its socket, and are the first thing that it sees with its old map and data.
		var waiting sync.WaitGroup
		for range 6 {
			waiting.Go(func() { _ = tr.read(t.Context(), sleeper) })
		}
		tr.awaitProgress()
		sleeper.resume()
		waiting.Wait()
		c.awaitMetric(sleeper, rejoins, func(n float64) bool { return n > before })
	}
	tr.finish()
}

func TestPartitionFromEtcd(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	master, _ := c.cast()
	master.toEtcd.cut()
	c.awaitMetric(master, leaseValid, isZero)
	// Its store finds its WAL sealed, while clients go on asking it.
	c.awaitMetric(master, rejoins, isPositive)
	tr.awaitProgress()
	master.toEtcd.heal()
	tr.finish()
}

func TestPartitionFromTheBucket(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	master, _ := c.cast()
	master.toBucket.cut()
	c.awaitMetric(master, rejoins, isPositive)
	tr.awaitProgress()
	master.toBucket.heal()
	tr.finish()
}

// The server that is cut off has neither etcd nor its seal to tell it. Only its clock keeps it from stale reads.
func TestPartitionFromEverything(t *testing.T) {
	c := newCluster(t)
	c.startEtcd()
	lonely := c.add(1)[0]
	tr := c.startTraffic()
	tr.stop()
	retry(t, func() error { return tr.read(t.Context(), lonely) })
	links := []*link{lonely.toEtcd, lonely.toBucket.link, lonely.fromPeers}
	for _, l := range links {
		l.cut()
	}
	heir := c.add(1)[0]
	call := tr.history.now()
	retry(t, func() error { return remoteWrite(t.Context(), heir.url, oneSample("cell", "0-0", tr.start, -1)) })
	tr.history.add("cell0-0", access{true, -1, heir.name}, call, tr.history.now())
	require.Error(t, tr.read(t.Context(), lonely))

	for _, l := range links {
		l.heal()
	}
	retry(t, func() error { return tr.read(t.Context(), lonely) })
	require.NoError(t, tr.history.check())
}

func TestPartitionFromPeers(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	servers := c.servers()
	for _, cutOff := range [][]*node{servers[2:], servers} {
		c.awaitSpread()
		for _, s := range cutOff {
			s.fromPeers.cut()
		}
		await(t, "a 503", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			err := tr.read(ctx, servers[0])
			return err != nil && strings.HasPrefix(err.Error(), "503")
		})
		for _, s := range cutOff {
			s.fromPeers.heal()
		}
		tr.awaitProgress()
	}
	tr.finish()
}

func TestRestartEtcd(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	c.etcd.kill()
	c.startEtcd()
	tr.awaitProgress()

	// An outage longer than the lease stops everything.
	c.etcd.kill()
	for _, s := range c.servers() {
		c.awaitMetric(s, leaseValid, isZero)
	}
	require.ErrorContains(t, tr.read(t.Context(), c.servers()[0]), "503")
	c.startEtcd()
	tr.finish()
}

func TestEtcdLosesItsData(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	data, old := filepath.Join(c.dir, "etcd"), filepath.Join(c.dir, "old-etcd")
	c.etcd.kill()
	require.NoError(t, os.CopyFS(old, os.DirFS(data)))
	c.startEtcd()
	c.run(c.servers()[0], "drain")
	c.run(c.servers()[0], "drain", "--undo")
	c.awaitSpread()

	// First it goes back to a state with the same leases and other owners, and then to nothing.
	for _, replace := range []func() error{func() error { return os.Rename(old, data) }, func() error { return nil }} {
		c.etcd.kill()
		for _, s := range c.servers() {
			c.awaitMetric(s, leaseValid, isZero)
		}
		require.NoError(t, os.RemoveAll(data))
		require.NoError(t, replace())
		c.startEtcd()
		// This needs a master whose writes etcd accepts.
		c.run(c.servers()[1], "drain")
		c.run(c.servers()[1], "drain", "--undo")
		tr.awaitProgress()
	}
	tr.finish()
}

func TestMisbehavingBucket(t *testing.T) {
	faults := map[string]meddler{
		"slow": func(w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
			time.Sleep(rand.N(600 * time.Millisecond))
			pass(w, r)
		},
		"failing": func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			w.WriteHeader(pick([]int{http.StatusInternalServerError, http.StatusServiceUnavailable}))
		},
		"hangs up after a PUT has landed": func(_ http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
			pass(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		},
		"times out after a PUT has landed": func(_ http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
			pass(httptest.NewRecorder(), r)
			<-r.Context().Done()
		},
	}
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t)
			tr := c.startTraffic()
			percent, wanted := 25, int64(40)
			if strings.HasPrefix(name, "times out") {
				percent, wanted = 3, 6
			}
			var struck atomic.Int64
			for _, s := range c.servers() {
				s.toBucket.meddle(func(w http.ResponseWriter, r *http.Request, pass http.HandlerFunc) {
					if rand.IntN(100) >= percent || r.Method != http.MethodPut && strings.Contains(name, "PUT") {
						pass(w, r)
						return
					}
					struck.Add(1)
					fault(w, r, pass)
				})
			}
			await(t, "faults", func() bool { return struck.Load() >= wanted })
			// A failover must get through too.
			c.destroy(pick(c.servers()))
			tr.awaitProgress()
			for _, s := range c.servers() {
				s.toBucket.behave()
			}
			tr.finish()
		})
	}
}

func TestBucketOutage(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	for _, s := range c.servers() {
		s.toBucket.meddle(func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			w.WriteHeader(http.StatusServiceUnavailable)
		})
	}
	require.ErrorContains(t, remoteWrite(t.Context(), c.servers()[0].url, oneSample("m", "", tr.start, 1)), "503")
	await(t, "a server to say that it is cut off", func() bool {
		status, _ := c.status(pick(c.servers()))
		return slices.ContainsFunc(status.Servers, func(s cluster.ServerStatus) bool { return strings.Contains(s.State, "cut off") })
	})
	for _, s := range c.servers() {
		s.toBucket.behave()
	}
	tr.finish()
}

func TestReplaceAllServersAtOnce(t *testing.T) {
	c := startCluster(t)
	tr := c.startTraffic()
	for _, s := range c.servers() {
		c.destroy(s)
	}
	c.add(3)
	tr.finish()
}
