package regions

// Cached is Local for what a server remembers about the whole table, wherever
// its regions are. It may be forgotten at any time.
func Cached[T any](t *Table) *T { return Local[T](Share{table: t}) }
