package promjson

// Append lets add append JSON to the buffer, and reports whether it is worth going on.
// To keep the buffer small, it should add a few kilobytes at a time.
func (e *Encoder) Append(add func([]byte) []byte) bool {
	e.spill()
	e.buf = add(e.buf)
	return e.err == nil
}

// Fail makes e discard the rest, as if a write had failed with err.
func (e *Encoder) Fail(err error) {
	if e.err == nil {
		e.err = err
	}
}
