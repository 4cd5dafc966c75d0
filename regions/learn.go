package regions

// commitAndLearn is commit for a slice that every region has taken. Its new ids
// enter the cache only once they are durable: until then the region's next owner
// could give them to other series, and cached ids are sent to whoever that is.
func (t *Table) commitAndLearn(w *writeScratch) error {
	if err := t.commit(&w.application); err != nil {
		return err
	}
	t.layoutMu.RLock() // a drop empties the cache for good
	defer t.layoutMu.RUnlock()
	for i := 0; i < len(w.writes) && !t.dropped.Load(); i++ {
		t.cache.learn(w.series, w.places, w.writes[i].Resolved)
	}
	return nil
}
