package main

import (
	"cmp"
	"sync"
	"sync/atomic"
	"syscall"
)

// threeHalites names a cluster of three servers in -servers.
const threeHalites = "halite-3"

// clusterConnections stands for senders that add connections while replies are slow, as Prometheus does.
const clusterConnections = 192

var sharedServices = sync.OnceValue(startServices)

// A deployment is one program's server, or the servers of a Halite cluster.
type deployment struct {
	name    string
	servers []*server
}

func deploy(o options, name string) deployment {
	if name == threeHalites {
		return deployment{name, newCluster(o, sharedServices(), 3).live}
	}
	return deployment{name, []*server{newServer(o, name)}}
}

// deployFor starts the deployments that have a row's feature, so that the caller can prepare its input meanwhile.
func deployFor(o options, r row) (ready func() []deployment) {
	var all []deployment
	var starting sync.WaitGroup
	starting.Go(func() {
		for _, name := range o.servers {
			if r.has(name) {
				all = append(all, deploy(o, name))
			}
		}
	})
	return func() []deployment {
		starting.Wait()
		return all
	}
}

// front is the server that takes the reads.
func (d deployment) front() *server { return d.servers[0] }

func (d deployment) cpu() float64 { return cpuOf(d.servers) }

// A request is an encoded write, which any server can take.
type request func(*server) error

// send delivers requests in no fixed order. In a cluster, a request's position chooses its server.
func (d deployment) send(requests []request) error {
	connections := shards
	if d.name == threeHalites {
		connections = clusterConnections
	}
	var taken atomic.Int64
	var senders sync.WaitGroup
	faults := make([]error, connections)
	for n := range min(connections, len(requests)) {
		senders.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(requests) && faults[n] == nil; i = int(taken.Add(1)) - 1 {
				faults[n] = retrying(func() error { return requests[i](d.servers[i%len(d.servers)]) })
			}
		})
	}
	senders.Wait()
	return cmp.Or(faults...)
}

// persist has all that was written stored for good, and returns the CPU seconds used up to then.
// One server exits and starts again. A cluster flushes, as a server that exits would hand its regions over.
func (d deployment) persist() (cpu float64) {
	s := d.front()
	if d.name == threeHalites {
		_, err := s.call("POST", "/api/v1/admin/flush", nil)
		must(err)
		return d.cpu()
	}
	s.settle()
	s.stop(syscall.SIGTERM)
	defer s.start()
	return s.cpu()
}

func (d deployment) discard() { eachAtOnce(d.servers, (*server).discard) }

func eachAtOnce(servers []*server, do func(*server)) {
	var wg sync.WaitGroup
	for _, s := range servers {
		wg.Go(func() { do(s) })
	}
	wg.Wait()
}
