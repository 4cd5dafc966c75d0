package index

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/tsdb/labelset"
)

// A pairID numbers a distinct name=value pair. 0 stands for a missing label.
type pairID uint32

// A nameID numbers a distinct label name.
type nameID uint32

// The names that the index treats specially have fixed numbers.
const (
	metricName nameID = iota
	jobName
	instanceName
	leName
	quantileName
)

var fixedNames = [...]string{model.MetricNameLabel, model.JobLabel, model.InstanceLabel, model.BucketLabel, model.QuantileLabel}

type pair struct {
	// These never change and need no lock.
	text    extent // the label as a labelset.Set holds it
	name    nameID
	valueAt uint32 // where the value starts in text

	// Most pairs of a large index belong to one series, which needs no list.
	only uint32
	list uint32 // noSeries, oneSeries, or a place in Index.lists
}

const (
	noSeries = iota
	oneSeries
	firstList
)

// A labelName lists a name's values. A copy is a snapshot that needs no lock.
type labelName struct {
	text   string
	pairs  []pairID
	series uint32 // how many have the label, superseded ones included
}

// nameOverheadBytes is about what a name costs in Index.names and Index.nameIDs.
const nameOverheadBytes = 112

func (x *Index) pair(p pairID) *pair { return x.pairs.at(uint32(p)) }

// value returns the value of p, which is empty for a missing label.
func (x *Index) value(p pairID) string {
	if p == 0 {
		return ""
	}
	entry := x.pair(p)
	return view(x.text.bytes(entry.text)[entry.valueAt:])
}

func (x *Index) label(entry *pair) (name, value string) {
	text := x.text.bytes(entry.text)
	n, rest := cutUvarint(text)
	return view(rest[:n]), view(text[entry.valueAt:])
}

func firstLabel(set labelset.Set) labelset.Set {
	n, rest := cutUvarint(set)
	n, rest = cutUvarint(rest[n:])
	return set[:len(set)-len(rest)+int(n)]
}

// findPair returns the number of a one-label set, or 0. It needs x.mu.
func (x *Index) findPair(label labelset.Set) pairID {
	found := x.pairTable.find(maphash.Bytes(x.seed, label), func(p uint32) bool {
		return bytes.Equal(x.text.bytes(x.pairs.at(p).text), label)
	})
	if found == nil {
		return 0
	}
	return pairID(*found)
}

// internSet appends the pairs of set to r. It needs x.mu for writing.
func (x *Index) internSet(r record, set labelset.Set) record {
	for i := 0; len(set) > 0; i++ {
		// Series arrive target by target, so most labels are those of the series before.
		p := &x.recent[i%len(x.recent)]
		var label labelset.Set
		if *p != 0 {
			label = x.text.bytes(x.pair(*p).text)
		}
		if *p == 0 || !bytes.HasPrefix(set, label) {
			label = firstLabel(set)
			*p = x.internPair(label)
		}
		r, set = r.with(*p), set[len(label):]
	}
	return r
}

// internPair returns the number of a one-label set. It needs x.mu for writing.
func (x *Index) internPair(label labelset.Set) pairID {
	if p := x.findPair(label); p != 0 {
		return p
	}
	x.lastPair++
	x.pairTable.add(maphash.Bytes(x.seed, label), uint32(x.lastPair))

	n, rest := cutUvarint(label)
	_, value := cutUvarint(rest[n:])
	entry := x.pairs.touch(uint32(x.lastPair))
	entry.text, entry.valueAt = x.text.add(label), uint32(len(label)-len(value))
	text, _ := x.label(entry)
	entry.name = x.internName(text)

	name := &x.names[entry.name]
	before := cap(name.pairs)
	name.pairs = append(name.pairs, x.lastPair)
	x.heapBytes += 4 * int64(cap(name.pairs)-before)
	return x.lastPair
}

// internName needs x.mu for writing.
func (x *Index) internName(text string) nameID {
	id, ok := x.nameIDs[text]
	if !ok {
		id = nameID(len(x.names))
		x.nameIDs[text], x.names = id, append(x.names, labelName{text: text})
		x.heapBytes += nameOverheadBytes
	}
	return id
}

// findName returns a snapshot of a name, which has no pairs if no series has it.
func (x *Index) findName(text string) (nameID, labelName) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if id, ok := x.nameIDs[text]; ok {
		return id, x.names[id]
	}
	return 0, labelName{}
}

// post records that series id has the pair. It needs x.mu for writing.
func (x *Index) post(p pairID, id uint32) {
	entry := x.pair(p)
	x.names[entry.name].series++
	switch entry.list {
	case noSeries:
		entry.only, entry.list = id, oneSeries
		return
	case oneSeries:
		entry.list = firstList + x.listCount
		x.listCount++
		*x.lists.touch(entry.list) = single(entry.only)
	}
	x.heapBytes += x.lists.at(entry.list).add(id)
}

// pairsPerLock bounds how long a reader keeps writers waiting.
const pairsPerLock = 512

// appendPostings appends a snapshot of each pair's list to dst.
func (x *Index) appendPostings(dst []postings, pairs []pairID) []postings {
	dst = slices.Grow(dst, len(pairs))
	for batch := range slices.Chunk(pairs, pairsPerLock) {
		x.mu.RLock()
		for _, p := range batch {
			if entry := x.pair(p); entry.list == oneSeries {
				dst = append(dst, single(entry.only))
			} else {
				dst = append(dst, *x.lists.at(entry.list))
			}
		}
		x.mu.RUnlock()
	}
	return dst
}
