package fragment

// Lent returns how many goroutines are out of the pool.
func (p *Pool) Lent() int { return len(p.borrowed) }
