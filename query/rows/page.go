package rows

import (
	"slices"

	"github.com/halitedb/halite/tsdb/codec"
)

const (
	// pageBytes keeps a message well under the 4 MiB that gRPC clients take by default.
	pageBytes = 512 << 10
	// numberedBytes bounds the columns of times that both ends of a compact scan remember.
	numberedBytes = 16 << 20
)

// A Page is some rows of a scan. Those with equal times share one slice of them.
type Page struct {
	Rows []Row
	// Times has an element for each row with cells, in a compact scan.
	Times []TimesNumber
	// Next resumes the scan after Rows. It is empty once there are no more.
	Next string
}

// A TimesNumber names a column of times, which a compact scan sends only once:
// the series of one target have the same in every metric.
type TimesNumber struct {
	Number uint32
	IsNew  bool
}

// A pager gathers rows into pages.
type pager struct {
	*buffer
	compact bool
	numbers []TimesNumber

	numbered   map[outline]numberedTimes
	lastNumber uint32
	remembered int // bytes

	expanded []float64
}

type numberedTimes struct {
	number uint32
	times  []int64
}

func newPager(compact bool) *pager {
	return &pager{buffer: newBuffer(), compact: compact, numbered: map[outline]numberedTimes{}}
}

func (p *pager) append(r Row) {
	switch times := r.Cells.Times; {
	case len(times) == 0:
	case p.compact:
		r.Cells.Times = p.number(times)
		p.bytes += len(times) / 4 // bounds what a page of constants grows to at the other end
	default:
		r.Cells.Times = p.keepTimes(times, false)
		p.bytes += 8 * len(times) // a reply repeats them
		if r.Constant {
			p.expanded = codec.AppendRepeat(p.expanded[:0], r.Cells.Values[0], len(times))
			r.Cells.Values, r.Constant = p.expanded, false
		}
	}
	p.add(r, false)
}

func (p *pager) number(times []int64) []int64 {
	const entryBytes = 128
	key := outlineOf(times)
	entry := p.numbered[key]
	isNew := !slices.Equal(entry.times, times)
	if isNew {
		if p.remembered > numberedBytes {
			p.forget()
		}
		p.lastNumber++
		entry = numberedTimes{p.lastNumber, slices.Clone(times)}
		p.numbered[key] = entry
		p.remembered += entryBytes + 8*len(times)
		p.bytes += 8 * len(times)
	}
	p.numbers = append(p.numbers, TimesNumber{entry.number, isNew})
	return entry.times
}

// forget starts the numbers again.
func (p *pager) forget() {
	clear(p.numbered)
	p.lastNumber, p.remembered = 0, 0
}

func (p *pager) page(next string) Page { return Page{p.rows, p.numbers, next} }

func (p *pager) turn() {
	p.reset()
	p.numbers = p.numbers[:0]
}
