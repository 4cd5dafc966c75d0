package fragment

import (
	"runtime"
	"sync"

	"github.com/halitedb/halite/regions"
)

// Work is measured in samples read.
const (
	WorkPerSeries = 200
	WorkPerWorker = 15_000  // a goroutine takes tens of microseconds to start on another core
	WorkPerPause  = 250_000 // about a millisecond, after which a worker lets other goroutines run
)

// A Pool lends goroutines to large queries. Each query works on its own goroutine
// anyway, so however many there are, they borrow no more than the other cores.
type Pool struct {
	borrowed chan struct{}
}

// NewPool returns a pool for a machine with this many cores.
func NewPool(cores int) *Pool { return &Pool{make(chan struct{}, cores-1)} }

// SharedPool returns the pool that all queries share, as they do the cores.
var SharedPool = sync.OnceValue(func() *Pool { return NewPool(regions.Cores()) })

// Run has up to so many workers, and at least one, do their work, and waits for them. It calls
// hire on this goroutine for each, and the work of the first runs here too. No work may panic.
func (p *Pool) Run(most int, hire func() (work func())) {
	var helpers sync.WaitGroup
	own, hired := hire(), 1
	for ; hired < most && p.borrow(); hired++ {
		work := hire()
		helpers.Go(func() {
			defer p.giveBack()
			work()
		})
	}
	if hired > 1 {
		runtime.Gosched() // an idle core takes over this goroutine sooner than it steals a new one
	}
	own()
	helpers.Wait()
}

func (p *Pool) borrow() bool {
	select {
	case p.borrowed <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p *Pool) giveBack() { <-p.borrowed }
