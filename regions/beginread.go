package regions

// BeginRead is called before a read. Afterwards settle waits until all that the read may have seen is durable.
func (s *Store) BeginRead() (settle func() error) {
	return func() error { return s.log.Sync(s.log.Last()) }
}
