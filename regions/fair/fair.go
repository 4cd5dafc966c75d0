// Package fair keeps one tenant from taking all of something that many share.
//
// A tenant may take more only while it holds less than eight times what is left.
// Alone it gets eight ninths, a second one eight ninths of the rest, and so on.
// So there is room for a small tenant, and no need to know how many there are.
package fair

import "sync"

const ratio = 8

// Allows reports whether a tenant that holds so much may take more of what is free.
func Allows[T int | int64](held, free T) bool { return held < ratio*free }

// Seats are a fixed number of places, such as connections. They are safe for concurrent use.
type Seats struct {
	mu   sync.Mutex
	free int
	held map[string]int
}

// NewSeats returns n free seats.
func NewSeats(n int) *Seats { return &Seats{free: n, held: map[string]int{}} }

// Take gives a tenant a seat, unless it has its share.
func (s *Seats) Take(tenant string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !Allows(s.held[tenant], s.free) {
		return false
	}
	s.held[tenant]++
	s.free--
	return true
}

// Leave undoes a Take.
func (s *Seats) Leave(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	if s.held[tenant]--; s.held[tenant] == 0 {
		delete(s.held, tenant)
	}
}
