package regions

import "context"

// Resident returns the T that this server keeps for all of its tables. Unlike
// Local, it lasts as long as the store, so it can hold locks and bounded caches.
// T must be safe for concurrent use.
func Resident[T any](s Share) *T {
	key, residents := (*T)(nil), &s.table.store.residents
	state, ok := residents.Load(key)
	if !ok {
		state, _ = residents.LoadOrStore(key, new(T))
	}
	return state.(*T)
}

// Memory returns the store's memory budget, from which a Resident takes its size.
func (s Share) Memory() int64 { return s.table.store.opts.Memory }

// Write is Table.Write for what was computed from the share's own data. If a
// region has left, it fails: on the new server, that data may have changed since.
func (s Share) Write(ctx context.Context, b *Batch) (Written, error) {
	b.staysHere, b.tenure = true, s.tenure
	defer func() { b.staysHere = false }()
	return s.table.Write(ctx, b)
}
