package tile

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/prometheus/prometheus/model/value"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Reader decodes the columns of one tile at a time. The zero value is ready
// for Reset. It keeps its working memory, and serves one goroutine at a time.
type Reader struct {
	tile    []byte
	header  header
	bits    bitstream.Reader // at the first entry not yet parsed
	entries []entry
	parsed  int32 // columns that the entries cover
	free    int32 // where the next payload ends
	coded   int32 // the most recent coded entry, or -1
	cursor  int   // the entry last asked for

	// chain holds the last payload decoded at each depth, so that reading
	// columns in order decodes each payload once.
	chain      [maxDepth + 1]decoded
	generation uint64 // counts Resets; what another generation left in chain is void

	decoder codec.Decoder
	mixed   mixedReader
	scratch sample.Column
}

type decoded struct {
	generation uint64
	entry      int32
	window     codec.Window
	ints       []int64
	values     []float64
}

// Reset points r at a tile, which must not change until the next Reset. It
// parses next to nothing, so damage may only show when a column is read.
func (r *Reader) Reset(tile []byte) error {
	r.tile, r.bits = tile, bitstream.NewReader(tile, 0, len(tile))
	r.header = header{columns: int32(r.bits.Small(maxColumns)), extended: r.bits.Bit()}
	r.entries, r.parsed, r.free, r.coded, r.cursor = r.entries[:0], 0, int32(len(tile)), -1, 0
	r.generation++
	if r.bits.Failed() || len(tile) > math.MaxInt32 {
		r.header.columns = 0
		return fmt.Errorf("tile header: %w", codec.ErrCorrupt)
	}
	return nil
}

// Len returns the number of columns.
func (r *Reader) Len() int { return int(r.header.columns) }

// TimesID returns the number that Builder.Add was given with a column.
func (r *Reader) TimesID(col int) (uint32, error) {
	e, err := r.find(col)
	if err != nil {
		return 0, err
	}
	return e.timesID, nil
}

// Decode appends samples from up to to of a column to dst, and leaves dst.Times
// alone. times is the whole column's timestamps. Blobs are newly allocated.
// After an error, dst is as it was.
func (r *Reader) Decode(dst *sample.Column, col int, times []int64, from, to int) (Shape, error) {
	e, err := r.find(col)
	if err != nil {
		return Shape{}, err
	}
	w := codec.Window{From: from, To: to, Len: len(times)}
	switch {
	case from < 0 || from > to || to > w.Len:
		err = fmt.Errorf("no samples %d to %d among %d", from, to, w.Len)
	case from == to:
	case e.body == mixed:
		payload := bitstream.NewReader(r.tile, int(e.from), int(e.to))
		r.scratch.Reset()
		if err = r.mixed.read(&payload, &r.decoder, &r.scratch, w); err == nil {
			dst.AppendValues(&r.scratch)
		}
	case e.isPlain() && dst.IsPlain():
		dst.Values, err = r.appendNumbers(dst.Values, e, w)
	default:
		err = r.appendWithSetting(dst, e, w)
	}
	if err != nil {
		return Shape{}, fmt.Errorf("column %d of tile: %w", col, err)
	}
	if e.endsStale {
		return Shape{}, nil
	}
	return e.shape, nil
}

func (r *Reader) appendWithSetting(dst *sample.Column, e *entry, w codec.Window) (err error) {
	c, n := &r.scratch, w.Size()
	c.Reset()
	if e.endsStale {
		w.Len--
		w.To = min(w.To, w.Len)
	}
	if c.Values, err = r.appendNumbers(c.Values, e, w); err != nil {
		return err
	}
	if len(c.Values) < n {
		c.Values = append(c.Values, math.Float64frombits(value.StaleNaN))
	}
	if e.start != 0 {
		c.Starts = codec.AppendRepeat(c.Starts, e.start, n)
	}
	if e.ints {
		c.Kinds = codec.AppendRepeat(c.Kinds, sample.Int, n)
		for _, v := range c.Values {
			c.Ints = append(c.Ints, truncate(v))
		}
	}
	dst.AppendValues(c)
	return nil
}

func (r *Reader) appendNumbers(dst []float64, e *entry, w codec.Window) ([]float64, error) {
	if e.body <= newConstant || w.Size() == 0 {
		return codec.AppendRepeat(dst, e.constant, w.Size()), nil
	}
	d, err := r.decode(e.source, w)
	if err != nil {
		return dst, err
	}
	return append(dst, d.values...), nil
}

// decode returns a window of a coded entry, valid until the next call.
func (r *Reader) decode(index int32, w codec.Window) (*decoded, error) {
	e := &r.entries[index]
	d := &r.chain[e.depth]
	if d.generation == r.generation && d.entry == index && d.window == w {
		return d, nil
	}
	var base []int64
	if e.depth > 0 {
		b, err := r.decode(e.base, w)
		if err != nil {
			return nil, err
		}
		base = b.ints
	}
	d.generation, d.ints, d.values = 0, resized(d.ints, w.Size()), resized(d.values, w.Size())
	payload := bitstream.NewReader(r.tile, int(e.from), int(e.to))
	if err := r.decoder.ReadFloats(&payload, d.values, d.ints, base, w); err != nil {
		return nil, err
	}
	d.generation, d.entry, d.window = r.generation, index, w
	return d, nil
}

// find returns the entry of a column, valid until the next call.
func (r *Reader) find(col int) (*entry, error) {
	if col < 0 || col >= r.Len() {
		return nil, fmt.Errorf("no column %d in a tile of %d: %w", col, r.Len(), codec.ErrCorrupt)
	}
	for int(r.parsed) <= col {
		if r.parseEntry(); r.bits.Failed() {
			r.entries = r.entries[:len(r.entries)-1]
			return nil, fmt.Errorf("header of column %d of tile: %w", r.parsed, codec.ErrCorrupt)
		}
		r.cursor = len(r.entries) - 1
		r.parsed += r.entries[r.cursor].columns
	}
	if e := &r.entries[r.cursor]; uint32(int32(col)-e.first) >= uint32(e.columns) {
		r.cursor = sort.Search(len(r.entries), func(i int) bool { return int(r.entries[i].first) > col }) - 1
	}
	return &r.entries[r.cursor], nil
}

// parseEntry appends the next entry, which is nonsense if r.bits has failed.
func (r *Reader) parseEntry() {
	index := int32(len(r.entries))
	r.entries = append(r.entries, entry{first: r.parsed, source: index})
	e, bits := &r.entries[index], &r.bits
	r.header.readSetting(bits, e)
	switch e.body = readBody(bits); e.body {
	case newConstant:
		r.header.constant = codec.ReadFloat(bits)
		fallthrough
	case sameConstant:
		e.constant = r.header.constant
		e.shape = Shape{Constant: true, Rising: !math.IsNaN(e.constant)}
	case copied:
		e.source = max(0, index-1-int32(bits.Count(int(index)-1)))
		if e.shape = r.entries[e.source].shape; r.entries[e.source].body != coded {
			bits.Fail()
		}
	case coded:
		if bits.Bit() {
			if r.coded < 0 || r.entries[r.coded].depth == maxDepth {
				bits.Fail()
				return
			}
			e.base, e.depth = r.coded, r.entries[r.coded].depth+1
		}
		r.coded = index
		r.parsePayload(e)
	case mixed:
		e.shape.Constant = bits.Bit()
		r.parsePayload(e)
	}
}

func (r *Reader) parsePayload(e *entry) {
	e.shape.Rising = r.bits.Bit()
	e.to = r.free
	if e.first+e.columns < r.header.columns {
		e.from = e.to - int32(r.bits.Count(int(e.to)))
	} else {
		e.from = int32(len(r.tile)) - int32(r.bits.Left()/8)
	}
	if r.free = e.from; e.from > e.to {
		r.bits.Fail()
	}
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
