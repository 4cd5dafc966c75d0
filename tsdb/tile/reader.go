package tile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/prometheus/prometheus/model/value"

	"github.com/halitedb/halite/tsdb/codec"
	"github.com/halitedb/halite/tsdb/codec/bitstream"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Reader decodes the columns of one tile at a time. The zero value is ready
// for Reset. It keeps its working memory, and serves one goroutine at a time.
type Reader struct {
	tile   []byte
	header headerReader

	// chain holds the last payload decoded at each depth, so that reading
	// columns in order decodes each payload once.
	chain      [maxDepth + 1]decoded
	generation uint64 // counts Resets; what another generation left in chain is void

	Cache Cache // may be nil

	*Workspace // made by the first Reset, unless it is set
}

// A Cache holds decoded numbers of a Reader's tile, by entry.
type Cache interface {
	// Find returns a window of values, which must not be modified. If it lacks them, it
	// may instead return a window around that one, which it wants to be given.
	Find(entry int32, w codec.Window) (values []float64, wanted codec.Window)
	// Keep copies the values of a wanted window.
	Keep(entry int32, w codec.Window, values []float64)
}

// A Workspace is the memory that a Reader needs only during a call. The Readers of
// one goroutine should share one: a scan of a year goes round hundreds of them.
type Workspace struct {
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
	if r.tile = tile; r.Workspace == nil {
		r.Workspace = new(Workspace)
	}
	r.generation++
	return r.header.reset(tile)
}

// Len returns the number of columns.
func (r *Reader) Len() int { return int(r.header.columns) }

// Size returns about how much memory r has grown, without its Workspace.
func (r *Reader) Size() int {
	bytes := int(unsafe.Sizeof(*r)) + cap(r.header.groups)*groupLen*int(unsafe.Sizeof(entry{}))
	for i := 0; i < len(r.chain) && r.chain[i].values != nil; i++ {
		bytes += 16 * cap(r.chain[i].values)
	}
	return bytes
}

// TimesID returns the number that Builder.Add was given with a column.
func (r *Reader) TimesID(col int) (uint32, error) {
	e, err := r.header.find(col)
	if err != nil {
		return 0, err
	}
	return e.timesID, nil
}

// Level returns the value of a column that is nothing but one float, again and again.
func (r *Reader) Level(col int) (value float64, ok bool) {
	e, err := r.header.find(col)
	if err != nil || e.body != constant || !e.isPlain() {
		return 0, false
	}
	return e.constant, true
}

// Decode appends samples from up to to of a column to dst, and leaves dst.Times
// alone. times is the whole column's timestamps. Blobs are newly allocated.
// After an error, dst is as it was.
func (r *Reader) Decode(dst *sample.Column, col int, times []int64, from, to int) (Shape, error) {
	e, err := r.header.find(col)
	if err != nil {
		return Shape{}, err
	}
	numbers := e
	if e.body == copied {
		numbers = r.header.coded(e.source)
	}
	w := codec.Window{From: from, To: to, Len: len(times)}
	switch {
	case numbers == nil:
		err = codec.ErrCorrupt
	case from < 0 || from > to || to > w.Len:
		err = fmt.Errorf("no samples %d to %d among %d", from, to, w.Len)
	case from == to:
	case e.body == mixed:
		payload := bitstream.NewReader(r.tile, int(e.from), int(e.to))
		r.scratch.Reset()
		if err = r.mixed.read(&payload, &r.decoder, &r.scratch, times, w); err == nil {
			dst.AppendValues(&r.scratch)
		}
	case e.isPlain() && dst.IsPlain():
		dst.Values, err = r.appendNumbers(dst.Values, numbers, w)
	default:
		err = r.appendWithSetting(dst, e.setting, numbers, w)
	}
	if err != nil {
		return Shape{}, fmt.Errorf("column %d of tile: %w", col, err)
	}
	if e.endsStale {
		return Shape{}, nil
	}
	return numbers.shape, nil
}

func (r *Reader) appendWithSetting(dst *sample.Column, s setting, numbers *entry, w codec.Window) (err error) {
	c, n := &r.scratch, w.Size()
	c.Reset()
	if s.endsStale {
		w.Len--
		w.To = min(w.To, w.Len)
	}
	if c.Values, err = r.appendNumbers(c.Values, numbers, w); err != nil {
		return err
	}
	if len(c.Values) < n {
		c.Values = append(c.Values, math.Float64frombits(value.StaleNaN))
	}
	if s.start != 0 {
		c.Starts = codec.AppendRepeat(c.Starts, s.start, n)
	}
	if s.ints {
		c.Kinds = codec.AppendRepeat(c.Kinds, sample.Int, n)
		c.Ints = resized(c.Ints, n)
		for i, v := range c.Values {
			c.Ints[i] = truncate(v)
		}
	}
	dst.AppendValues(c)
	return nil
}

func (r *Reader) appendNumbers(dst []float64, e *entry, w codec.Window) ([]float64, error) {
	if e.body == constant || w.Size() == 0 {
		return codec.AppendRepeat(dst, e.constant, w.Size()), nil
	}
	values, err := r.numbers(e, w)
	return append(dst, values...), err
}

// numbers returns a window of a coded entry from the cache, or else decodes it.
func (r *Reader) numbers(e *entry, w codec.Window) ([]float64, error) {
	var wanted codec.Window
	if r.Cache != nil {
		var values []float64
		if values, wanted = r.Cache.Find(e.source, w); values != nil {
			return values, nil
		}
	}
	d, err := r.decode(e, cmp.Or(wanted, w))
	if err != nil {
		return nil, err
	}
	if d.window == wanted {
		r.Cache.Keep(e.source, wanted, d.values)
	}
	return d.values[w.From-d.window.From:][:w.Size()], nil
}

// decode returns a window of a coded entry, valid until the next call.
func (r *Reader) decode(e *entry, w codec.Window) (*decoded, error) {
	d := &r.chain[e.depth]
	if d.generation == r.generation && d.entry == e.source && d.window == w {
		return d, nil
	}
	var base []int64
	if e.depth > 0 {
		b, err := r.decode(r.header.coded(e.base), w)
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
	d.generation, d.entry, d.window = r.generation, e.source, w
	return d, nil
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
