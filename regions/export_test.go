package regions

import "github.com/halitedb/halite/rowkey"

// Expire is one chore alone, for tests that do it in the middle of another.
func (s *Store) Expire() error { return s.expire() }

// Whole returns the Share that is all of t.
func (t *Table) Whole() Share { return t.share([]rowkey.Span{rowkey.AllSalts()}) }
