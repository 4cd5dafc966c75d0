package master

// A board is the cluster as it will be once the moves under way, and those
// planned so far in this Step, are done.
type board struct {
	servers []*member
	willing []*member
	orphans []*holding
	even    weight // of a willing server, if all had the same
	moving  int    // ranges that are not open
	plan    *Plan
}

// A member is a server on the board.
type member struct {
	Server
	inReach bool
	weight  weight
	open    []*holding // what it could hand over
	moves   int        // the hand-overs that it takes part in
}

func newBoard(servers []Server, holdings []holding, loads map[Range]Load, plan *Plan) *board {
	b := &board{plan: plan}
	byID := make(map[ServerID]*member, len(servers))
	for _, s := range servers {
		byID[s.ID] = &member{Server: s}
		b.servers = append(b.servers, byID[s.ID])
	}
	b.willing = b.those(func(s *member) bool { return s.Willing() })

	for i := range holdings {
		holdings[i].weight = loads[holdings[i].Range].amounts()
		b.even.add(&holdings[i].weight, 1/float64(max(len(b.willing), 1)))
	}
	units := leastUnits()
	for d := range units {
		units[d] = max(units[d], b.even[d])
	}
	b.even.divide(&units)

	for i := range holdings {
		h := &holdings[i]
		h.weight.divide(&units)
		owner := byID[h.Owner]
		switch {
		case owner == nil && !h.changed:
			b.orphans = append(b.orphans, h)
		case owner == nil:
		case h.State == Open:
			owner.weight.add(&h.weight, 1)
			if !h.changed {
				owner.open = append(owner.open, h)
			}
		default:
			b.moving++
			owner.moves++
			if next := byID[h.Next]; next != nil {
				owner = next
				owner.moves++
			}
			owner.weight.add(&h.weight, 1)
		}
	}
	return b
}

func (b *board) those(that func(*member) bool) (some []*member) {
	for _, s := range b.servers {
		if that(s) {
			some = append(some, s)
		}
	}
	return some
}

// roomiest returns the server on which a weight would do least harm, if there is any.
func roomiest(servers []*member, w *weight) (best *member) {
	var least float64
	for _, s := range servers {
		if harm := s.weight.dot(w); best == nil || harm < least {
			best, least = s, harm
		}
	}
	return best
}

func (b *board) change(h *holding, to Assignment) {
	b.plan.Changes = append(b.plan.Changes, Change{h.Assignment, []Assignment{to}})
	h.changed = true
	b.moving++
}

func (b *board) move(h *holding, from, to *member, cause Cause) {
	b.change(h, h.MovedTo(to.ID, cause))
	from.weight.add(&h.weight, -1)
	to.weight.add(&h.weight, 1)
	from.moves++
	to.moves++
}
