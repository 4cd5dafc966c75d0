package master

// A Load is what a region asks of its server.
type Load struct {
	Writes float64 // samples a second
	Reads  float64 // series a second
	Series float64 // which stand for memory
	Bytes  float64
	// Fresh marks rates that were measured too briefly to replace the last owner's.
	Fresh bool
}

func (l Load) half() Load {
	return Load{l.Writes / 2, l.Reads / 2, l.Series / 2, l.Bytes / 2, l.Fresh}
}

// A weight is a load in each dimension, in units of a server's even share.
//
// The dimensions are kept apart so that a hot small table and a cold large one
// are each spread out. The balancer lowers the sum of the squares of the
// servers' weights, which is least when they are all the same.
type weight [dimensions]float64

const (
	byWrites = iota
	bySeries
	byBytes
	byReads
	byCount
	dimensions
)

func (l Load) amounts() weight {
	return weight{byWrites: l.Writes, bySeries: l.Series, byBytes: l.Bytes, byReads: l.Reads, byCount: 1}
}

// leastUnits keep the noise of a nearly idle cluster from counting as imbalance.
func leastUnits() weight {
	return weight{byWrites: 1000, bySeries: 10_000, byBytes: 1 << 30, byReads: 10_000, byCount: 1}
}

// dot is a weighted inner product. Reads come in bursts, and the count of
// regions matters only where nothing else does.
func (w *weight) dot(o *weight) float64 {
	return w[byWrites]*o[byWrites] + w[bySeries]*o[bySeries] + w[byBytes]*o[byBytes] + w[byReads]*o[byReads]/4 + w[byCount]*o[byCount]/16
}

func (w *weight) add(o *weight, times float64) {
	for d := range w {
		w[d] += times * o[d]
	}
}

func (w *weight) divide(by *weight) {
	for d := range w {
		w[d] /= by[d]
	}
}
