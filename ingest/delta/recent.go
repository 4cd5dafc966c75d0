package delta

import "github.com/zeebo/xxh3"

// entryBytes is what a small value takes in a map that has room to spare.
const entryBytes = 112

// A recent is a map that forgets what has not been put lately: when its young
// half is full, that takes the place of the old.
type recent[V interface{ extraBytes() int }] struct {
	young, old map[xxh3.Uint128]V
	youngBytes int64
}

func (r *recent[V]) get(key xxh3.Uint128) (v V, isYoung bool) {
	if v, isYoung = r.young[key]; !isYoung {
		v = r.old[key]
	}
	return v, isYoung
}

func (r *recent[V]) put(key xxh3.Uint128, v V, maxBytes int64) {
	if r.young == nil || r.youngBytes > maxBytes/2 {
		r.young, r.old, r.youngBytes = map[xxh3.Uint128]V{}, r.young, 0
	}
	replaced, ok := r.young[key]
	if r.youngBytes += int64(v.extraBytes() - replaced.extraBytes()); !ok {
		r.youngBytes += entryBytes
	}
	r.young[key] = v
}
