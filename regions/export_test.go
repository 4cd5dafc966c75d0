package regions

// Expire is one chore alone, for tests that do it in the middle of another.
func (s *Store) Expire() error { return s.expire() }
