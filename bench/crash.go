package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/golang/snappy"
)

// runCrash kills the server with SIGKILL in the middle of writes, again and
// again, and then looks for every sample that it had acknowledged. The page
// cache survives a kill, so this says nothing about power loss.
func runCrash(o options) {
	const writers, width, interval, mostWrites = 4, 25, 15_000, 2000
	for _, name := range o.servers {
		s := newServer(o, name)
		rng := rand.New(rand.NewPCG(o.seed, 0))
		at := time.Now().UnixMilli() - int64(o.scrapes*mostWrites+100)*interval
		first := at
		var acknowledged [writers]answer
		for kill := range o.scrapes {
			victim := time.AfterFunc(time.Duration(100+rng.IntN(900))*time.Millisecond, func() { _ = s.cmd.Process.Kill() })
			for n, alive := 0, true; alive && n < mostWrites; n++ {
				at += interval
				var wg sync.WaitGroup
				var failed [writers]bool
				for w := range writers {
					wg.Go(func() {
						var body []byte
						sent := answer{}
						for i := range width {
							// Half of the series are new after each restart.
							labels := map[string]string{"__name__": "crash_probe", "id": strconv.Itoa(w*width + i), "life": strconv.Itoa(kill * (i % 2))}
							p := point{at, float64(at%100_003 + int64(i))}
							body = appendField(body, 0x0a, appendSample(encodeLabels(labels), p.t, p.v))
							sent[key(labels)] = []point{p}
						}
						if _, err := write(s, snappy.Encode(nil, body)); err != nil {
							failed[w] = true
							return
						}
						if acknowledged[w] == nil {
							acknowledged[w] = answer{}
						}
						for series, p := range sent {
							acknowledged[w][series] = append(acknowledged[w][series], p...)
						}
					})
				}
				wg.Wait()
				alive = failed == [writers]bool{}
			}
			victim.Stop()
			s.stop(syscall.SIGKILL)
			s.start()
		}
		s.settle()
		got, err := instant(s, fmt.Sprintf("crash_probe[%ds]", (at-first)/1000+60), at+1000)
		must(err)
		s.discard()
		lost, total := 0, 0
		for _, want := range acknowledged {
			lost += got.missing(want)
			total += answer{}.missing(want)
		}
		if total == 0 {
			must(fmt.Errorf("%s acknowledged no write", name))
		}
		fmt.Printf("%-17s %d kills: lost %d of %d acknowledged samples\n", name, o.scrapes, lost, total)
		if name == halite {
			defer result("samples_lost", float64(lost))
		}
	}
}
