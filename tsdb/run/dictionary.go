package run

// WriteDictionary writes the blocks that produce emits, at least one, as a run,
// and acquires it.
func (s *Store) WriteDictionary(produce func(emit func(block []byte) error) error) (File, error) {
	w := s.newTableWriter(Format{Compression: NoCompression})
	var number uint32
	err := produce(func(block []byte) error {
		w.set(numberedKey(nil, w.file.ID, sectionDictionary, number), block)
		number++
		return w.err
	})
	if err != nil {
		w.abort()
		return File{}, err
	}
	return w.finish()
}

// Dictionary calls visit with each block of a run that WriteDictionary wrote. A
// block is valid only during the call.
func (r *Reader) Dictionary(id ID, visit func(block []byte) error) error {
	for number := uint32(0); ; number++ {
		r.key = numberedKey(r.key, id, sectionDictionary, number)
		_, block, found, err := r.seek()
		switch {
		case err == nil && found:
			err = visit(block)
		case err == nil && number > 0:
			return nil
		case err == nil:
			err = errMissingCell
		}
		if err != nil {
			return r.store.damage(id, err)
		}
	}
}
