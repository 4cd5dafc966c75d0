package tile

// A Shape is what is known of a whole column's Values without decoding them.
// A column with histograms or other blobs has neither property.
type Shape struct {
	Constant bool // all values have the same bits
	Rising   bool // no value is NaN or below its predecessor
}

// A setting is what a column has besides its numbers. Neighbours tend to share it.
type setting struct {
	start     int64 // of every sample
	timesID   uint32
	ints      bool // every sample is of kind Int
	endsStale bool // the last sample is a stale marker, which is not among the numbers
}

func (s setting) isPlain() bool { return s == setting{timesID: s.timesID} }

// A body says where the numbers of a column are.
type body uint8

const (
	constant body = iota // in the header
	coded                // in a payload
	copied               // in the payload of an earlier entry
	mixed                // in a payload that also holds each sample's start, kind and blob
)

// An entry describes a column and any identical ones that follow it.
type entry struct {
	setting
	constant float64
	first    int32 // its first column
	columns  int32
	source   int32 // the entry that owns the payload, if the body is coded or copied
	base     int32 // the coded entry that the payload is relative to, if depth > 0
	from, to int32 // the payload's bytes
	depth    uint8 // how many payloads must be decoded before this one
	body     body
	shape    Shape // unless the body is copied
}

// These bound the work of reading one column.
const (
	groupLen = 64 // entries that are parsed together
	maxDepth = 31
)

// The tags of the bodies. A copy and a mixed payload share one, and a bit tells them apart.
const (
	sameConstantTag = iota
	newConstantTag
	codedTag
	otherTag
	tagBits = 2
)

// An outline is what holds for a whole tile.
type outline struct {
	columns  int32
	extended bool // some setting is not plain
}
