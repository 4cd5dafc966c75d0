package master

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	// A server may be this far from even before regions move, and before they split.
	moveTolerance  = 0.08
	splitTolerance = 0.15
	// leastMargin is by how much two servers must differ beyond a region's own
	// weight for it to move. Without it, noise would send a region back and forth.
	leastMargin = 0.2

	// settleTime lets servers that start together be counted together.
	settleTime = 2 * time.Second
	// patience is how long an imbalance must last, unless a new server caused it.
	patience = 30 * time.Second
	// splitPause lets a split show in the reports, and splitRetry spares a region that would not divide.
	splitPause = 10 * time.Second
	splitRetry = 10 * time.Minute
)

// A balancer evens out load: by moves, and by splits where regions are too coarse for that.
type balancer struct {
	servers      []ServerID // that it last worked with
	moveAfter    time.Time  // zero while the load is even
	splitAfter   time.Time
	askedToSplit map[Range]time.Time
}

func (p *balancer) step(now time.Time, b *board) {
	servers := b.those(func(s *member) bool { return s.Willing() && s.inReach })
	if !slices.EqualFunc(servers, p.servers, func(s *member, id ServerID) bool { return s.ID == id }) {
		p.servers = p.servers[:0]
		for _, s := range servers {
			p.servers = append(p.servers, s.ID)
		}
		// In a large cluster servers come and go all the time, and must not put moves off for ever.
		if settled := now.Add(settleTime); p.moveAfter.IsZero() || p.moveAfter.After(settled) {
			p.moveAfter = settled
		}
		p.splitAfter = now.Add(patience)
	}
	switch {
	case !slices.ContainsFunc(servers, func(s *member) bool { return b.isHeavy(s) || b.isLight(s) }):
		p.moveAfter = time.Time{}
	case p.moveAfter.IsZero():
		p.moveAfter, p.splitAfter = now.Add(patience), now.Add(patience)
	case !now.Before(p.moveAfter):
		b.spread(servers)
		if b.moving == 0 && len(b.plan.Changes) == 0 && (len(servers) < len(b.willing) || !p.split(now, b)) {
			p.moveAfter = now.Add(patience) // nothing helps for now
		}
	}
}

func (b *board) isHeavy(s *member) bool { return b.differs(s, 1) }
func (b *board) isLight(s *member) bool { return b.differs(s, -1) }

func (b *board) differs(s *member, sign float64) bool {
	for d, even := range b.even {
		if sign*(s.weight[d]-even) > moveTolerance {
			return true
		}
	}
	return false
}

// spread plans moves from heavy servers, and to light ones, for as long as they help.
func (b *board) spread(servers []*member) {
	for moved := true; moved; {
		moved = false
		slices.SortStableFunc(servers, func(x, y *member) int { return cmp.Compare(y.weight.dot(&y.weight), x.weight.dot(&x.weight)) })
		targets := b.lightest(servers)
		for _, from := range servers {
			if from.moves >= mostMoves {
				continue
			}
			if h, to := b.bestMove(from, targets); h != nil {
				b.move(h, from, to, Balance)
				moved, targets = true, b.lightest(servers)
			}
		}
	}
}

// lightest returns the few servers worth trying as targets: the lightest in all, and in each dimension.
func (b *board) lightest(servers []*member) (targets []*member) {
	free := slices.DeleteFunc(slices.Clone(servers), func(s *member) bool { return s.moves >= mostMoves })
	if len(free) == 0 {
		return nil
	}
	targets = append(targets, roomiest(free, &b.even))
	for d := range dimensions {
		var only weight
		only[d] = 1
		if s := roomiest(free, &only); !slices.Contains(targets, s) {
			targets = append(targets, s)
		}
	}
	return targets
}

func (b *board) bestMove(from *member, targets []*member) (best *holding, bestTarget *member) {
	var mostGain float64
	for _, to := range targets {
		// Between two servers that are both near even, a move is not worth its cost.
		if !b.isHeavy(from) && !b.isLight(to) {
			continue
		}
		difference := from.weight
		difference.add(&to.weight, -1)
		for _, h := range from.open {
			own := h.weight.dot(&h.weight)
			gain := h.weight.dot(&difference) - own
			if gain > max(mostGain, leastMargin*own) && !h.changed && h.Cause != Operator {
				best, bestTarget, mostGain = h, to, gain
			}
		}
	}
	return best, bestTarget
}

// split asks for finer regions if moves have left writes or memory uneven, and
// reports whether it has or soon will. Regions never merge, so it is slow to ask.
func (p *balancer) split(now time.Time, b *board) bool {
	maps.DeleteFunc(p.askedToSplit, func(_ Range, at time.Time) bool { return now.Sub(at) >= splitRetry })
	for _, d := range []int{byWrites, bySeries} {
		if !slices.ContainsFunc(b.willing, func(s *member) bool { return math.Abs(s.weight[d]-b.even[d]) > splitTolerance }) {
			continue
		}
		if now.Before(p.splitAfter) {
			return true
		}
		heaviest := slices.MaxFunc(b.willing, func(x, y *member) int { return cmp.Compare(x.weight[d], y.weight[d]) })
		for _, s := range b.willing {
			if s != heaviest && s.weight[d] <= b.even[d]+splitTolerance {
				continue
			}
			if h := p.toSplit(s, d); h != nil {
				p.askedToSplit[h.Range] = now
				b.plan.Splits = append(b.plan.Splits, h.Assignment)
			}
		}
		if len(b.plan.Splits) > 0 {
			p.splitAfter = now.Add(splitPause)
			return true
		}
	}
	return false
}

// toSplit returns the lightest region of s that is heavy enough to be the
// trouble. That floor bounds the regions that balancing can ever make.
func (p *balancer) toSplit(s *member, d int) (best *holding) {
	for _, h := range s.open {
		_, asked := p.askedToSplit[h.Range]
		if !asked && h.Cause != Operator && h.Span.Width() > 1 && h.weight[d] > splitTolerance && (best == nil || h.weight[d] < best.weight[d]) {
			best = h
		}
	}
	return best
}
