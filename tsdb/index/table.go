package index

// tableShards keeps the pause and the garbage of one growth step small.
const tableShards = 32

// A table is an open-addressed hash table of numbers. It holds no keys: a
// matching hash only proposes a number, whose key the caller then compares.
type table struct {
	shards [tableShards]shard
	size   int64
}

type shard struct {
	slots []slot
	used  int
}

type slot struct {
	tag    uint32 // part of the hash; 0 if the slot is free
	number uint32
}

func tagOf(hash uint64) uint32 { return uint32(hash>>32) | 1 }

func (s *shard) home(tag uint32) int { return int(uint64(tag) * uint64(len(s.slots)) >> 32) }

// find returns the number that has this hash and satisfies equal, or nil. The
// pointer is valid until the next add.
func (t *table) find(hash uint64, equal func(number uint32) bool) *uint32 {
	s, tag := &t.shards[hash%tableShards], tagOf(hash)
	if s.used == 0 {
		return nil
	}
	for i := s.home(tag); s.slots[i].tag != 0; {
		if s.slots[i].tag == tag && equal(s.slots[i].number) {
			return &s.slots[i].number
		}
		if i++; i == len(s.slots) {
			i = 0
		}
	}
	return nil
}

// add stores a number whose key is not yet in the table.
func (t *table) add(hash uint64, number uint32) {
	s := &t.shards[hash%tableShards]
	if s.used++; s.used*5 > len(s.slots)*4 {
		old := s.slots
		s.slots = make([]slot, max(8, len(old)+len(old)/2))
		t.size += 8 * int64(len(s.slots)-len(old))
		for _, entry := range old {
			if entry.tag != 0 {
				s.place(entry)
			}
		}
	}
	s.place(slot{tagOf(hash), number})
}

func (s *shard) place(entry slot) {
	i := s.home(entry.tag)
	for s.slots[i].tag != 0 {
		if i++; i == len(s.slots) {
			i = 0
		}
	}
	s.slots[i] = entry
}
