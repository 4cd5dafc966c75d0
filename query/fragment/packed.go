package fragment

import (
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/labelset"
)

// A Packed is a Partial in a form that encoding/gob carries to another server with every bit.
type Packed struct {
	Series []packedSeries
	Groups []packedGroup
	Doubts []Doubt
	Claims []Claim
}

type packedSeries struct {
	Number     uint64
	Labels     labelset.Set
	Row        kernel.Row // without histograms
	Histograms []packedHistogram
}

type packedGroup struct {
	Labels, First              labelset.Set
	Accumulator                kernel.Accumulator // without histograms
	Histograms, LostHistograms []packedHistogram
}

// A packedHistogram stands for nil if Scalars is empty. They are in a slice because gob drops the sign of a lone zero.
type packedHistogram struct {
	Histogram *histogram.FloatHistogram
	Scalars   []float64
}

func packHistograms(list []*histogram.FloatHistogram) []packedHistogram {
	packed := make([]packedHistogram, len(list))
	for i, h := range list {
		if h != nil {
			packed[i] = packedHistogram{h, []float64{h.Sum, h.Count, h.ZeroCount}}
		}
	}
	return packed
}

func unpackHistograms(packed []packedHistogram) (list []*histogram.FloatHistogram) {
	for _, p := range packed {
		h := p.Histogram
		if len(p.Scalars) == 3 {
			if h == nil {
				h = new(histogram.FloatHistogram)
			}
			h.Sum, h.Count, h.ZeroCount = p.Scalars[0], p.Scalars[1], p.Scalars[2]
		}
		list = append(list, h)
	}
	return list
}

// Pack consumes p. Each server numbers its regions from 0, so it needs a salt
// that no other server answers for, to keep their series apart.
func (p *Partial) Pack(salt rowkey.Salt) Packed {
	packed := Packed{Doubts: p.Doubts, Claims: p.Claims}
	server := (uint64(salt) + 1) << 47
	for i := range packed.Claims {
		packed.Claims[i].Key ^= server
	}
	for _, s := range p.Series {
		histograms := packHistograms(s.Histograms)
		s.Histograms = nil
		packed.Series = append(packed.Series, packedSeries{server | s.Number, labelset.FromLabels(s.Labels), s.Row, histograms})
	}
	for _, g := range p.Groups {
		histograms, lost := packHistograms(g.Histograms), packHistograms(g.LostHistograms)
		g.Histograms, g.LostHistograms = nil, nil
		packed.Groups = append(packed.Groups, packedGroup{labelset.FromLabels(g.Labels), labelset.FromLabels(g.First), *g.Accumulator, histograms, lost})
	}
	return packed
}

// Unpack consumes p, and charges the arena for the result.
func (p *Packed) Unpack(arena *kernel.Arena) (Partial, error) {
	partial := Partial{Doubts: p.Doubts, Claims: p.Claims}
	bytes := claimBytes * len(p.Claims)
	charge := func(ls labels.Labels, floats int, histograms ...[]*histogram.FloatHistogram) {
		bytes += frame.Bytes(ls) + 8*floats
		for _, list := range histograms {
			bytes += kernel.Row{Histograms: list}.HistogramBytes()
		}
	}
	for _, packed := range p.Series {
		s := Series{packed.Number, frame.Series{Labels: packed.Labels.Labels(), Row: packed.Row}}
		s.Histograms = unpackHistograms(packed.Histograms)
		partial.Series = append(partial.Series, s)
		charge(s.Labels, len(s.Values), s.Histograms)
	}
	for i := range p.Groups {
		packed := &p.Groups[i]
		g := &Group{packed.Labels.Labels(), packed.First.Labels(), &packed.Accumulator}
		g.Histograms, g.LostHistograms = unpackHistograms(packed.Histograms), unpackHistograms(packed.LostHistograms)
		partial.Groups = append(partial.Groups, g)
		charge(g.Labels, len(g.Values)+len(g.Lost)+len(g.Counts), g.Histograms, g.LostHistograms)
	}
	return partial, arena.Charge(bytes)
}
