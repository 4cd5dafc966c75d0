package codec

import (
	"math"
	"math/rand/v2"

	"github.com/prometheus/prometheus/model/value"
)

var (
	staleMarker   = math.Float64frombits(value.StaleNaN)
	awkwardFloats = []float64{
		staleMarker, math.NaN(), math.Float64frombits(0xfff8dead0000beef), math.Copysign(0, -1), 0,
		math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.MaxFloat64, math.SmallestNonzeroFloat64,
		1 << 63, -1 << 63, 1<<53 + 2, 0.1, 1e-22, 1e-23, 1e22,
	}
)

// A shape is a kind of series. The golden file holds these values, so a shape must never change.
type shape struct {
	name string
	bits float64 // that a value may take in a long column: what it holds by construction, and a little more
	next func(s *series) float64
}

type series struct {
	*rand.Rand
	total, slope float64
}

func (s *series) upTo(n int) float64 { return float64(s.IntN(n)) }

func (s *series) add(v float64) float64 {
	s.total += v
	return s.total
}

// rarely returns v once in n times, and otherwise usual.
func (s *series) rarely(n int, v, usual float64) float64 {
	if s.IntN(n) == 0 {
		return v
	}
	return usual
}

var shapes = []shape{
	{"stride", 0.05, func(s *series) float64 { return s.add(15) }},
	{"counter", 6.2, func(s *series) float64 { return s.add(1000 + s.upTo(64)) }},
	{"skewed-counter", 7.6, func(s *series) float64 { return s.add(s.upTo(1 << s.IntN(12))) }},
	{"counter-with-resets", 6.5, func(s *series) float64 { return s.add(s.rarely(300, -s.total, s.upTo(64))) }},
	{"rare-events", 0.25, func(s *series) float64 { return s.add(s.rarely(50, 1, 0)) }},
	{"accelerating", 2.3, func(s *series) float64 { s.slope += s.upTo(4); return s.add(s.slope) }},
	{"changing-rate", 0.5, func(s *series) float64 { s.slope += s.rarely(50, s.upTo(64), 0); return s.add(s.slope) }},
	{"noise", 10.1, func(s *series) float64 { return s.upTo(1024) - 2000 }},
	{"spikes", 0.5, func(s *series) float64 { return s.rarely(50, s.upTo(256), 7) }},
	{"pages", 8.2, func(s *series) float64 { return s.add(12288 * (s.upTo(256) - 128)) }},
	{"decimals", 8.2, func(s *series) float64 { return s.add(s.upTo(256)) / 100 }},
	{"decimals-with-an-outlier", 8.4, func(s *series) float64 { return s.rarely(1000, 0.123456789, s.upTo(256)/10) }},
	{"decimals-with-stale-markers", 8.7, func(s *series) float64 { return s.rarely(200, staleMarker, s.add(s.upTo(256))/100) }},
	{"sum", 20.3, func(s *series) float64 { return s.add(s.upTo(1<<20) / 1e9) }},
	{"product", 8.2, func(s *series) float64 { return s.add(s.upTo(256)) * 0.001 }},
	{"float32-decimals", 10.1, func(s *series) float64 { return float64(float32(s.upTo(1024) / 10)) }},
	{"float32-noise", 23.2, func(s *series) float64 { return float64(1 + s.Float32()) }},
	{"share-of-total", 10.2, func(s *series) float64 { return (20000 + s.upTo(1024)) / 48611 }},
	{"clock-ticks", 13.2, func(s *series) float64 {
		start := s.IntN(1e6)
		return float64((start+500+s.IntN(4096))*125/3-start*125/3) / 1e9
	}},
	{"few-values", 4.3, func(s *series) float64 { return float64(rand.NewPCG(s.Uint64N(16), 0).Uint64()>>34) / 1e9 }},
	{"full-precision", 55.5, func(s *series) float64 { return s.Float64() * s.Float64() }},
	{"random-bits", 66, func(s *series) float64 { return math.Float64frombits(s.Uint64()) }},
	{"awkward", 66, func(s *series) float64 { return awkwardFloats[s.IntN(len(awkwardFloats))] }},
}

func (sh shape) values(seed uint64, n int) []float64 {
	s := series{Rand: rand.New(rand.NewPCG(seed, 0))}
	values := make([]float64, n)
	for i := range values {
		values[i] = sh.next(&s)
	}
	return values
}
