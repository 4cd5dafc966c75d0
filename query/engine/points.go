package engine

import (
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
	"github.com/halitedb/halite/tsdb/spare"
)

const (
	pointBytes  = 16
	chunkPoints = 16 << 10
)

type pointChunk [chunkPoints]promql.FPoint

var pointChunks spare.Pool[pointChunk]

// points converts frames to upstream's types, in memory that lives until free.
// That memory stays reserved for as long as the budget lasts.
type points struct {
	budget kernel.Budget
	chunks []*pointChunk
	unused []promql.FPoint
}

func (p *points) free() {
	for _, c := range p.chunks {
		pointChunks.Put(c)
	}
	p.chunks, p.unused = nil, nil
}

func (p *points) take(n int) []promql.FPoint {
	if n > len(p.unused) {
		if n > chunkPoints/4 {
			return make([]promql.FPoint, n)
		}
		c := pointChunks.Get()
		p.chunks, p.unused = append(p.chunks, c), c[:]
	}
	taken := p.unused[:n:n]
	p.unused = p.unused[n:]
	return taken
}

// reserve counts f as points, with at least leastBytes of them for each series.
func (p *points) reserve(f *frame.Frame, leastBytes int) error {
	bytes := 0
	for i := range f.Series {
		s := &f.Series[i]
		bytes += frame.Bytes(s.Labels) + max(leastBytes, pointBytes*len(s.Values)) + s.HistogramBytes()
	}
	return p.budget.Reserve(int64(bytes))
}

// value returns f as the result of a statement.
func (p *points) value(f *frame.Frame, stmt *parser.EvalStmt) (parser.Value, error) {
	if !isInstant(stmt) {
		f.Sort()
		return p.matrix(f)
	}
	if stmt.Expr.Type() == parser.ValueTypeScalar {
		return promql.Scalar{T: f.Grid.Start, V: f.Series[0].Values[0]}, nil
	}
	if err := p.reserve(f, 0); err != nil {
		return nil, err
	}
	vector := make(promql.Vector, len(f.Series))
	for i := range vector {
		s := &f.Series[i]
		vector[i] = promql.Sample{Metric: s.Labels, T: f.Grid.Start, F: s.Values[0], H: s.HistogramAt(0), DropName: f.DropName}
	}
	return vector, nil
}

func (p *points) matrix(f *frame.Frame) (promql.Matrix, error) {
	if err := p.reserve(f, 0); err != nil {
		return nil, err
	}
	matrix := make(promql.Matrix, len(f.Series))
	for i := range matrix {
		in, out := &f.Series[i], &matrix[i]
		floats, n, t := p.take(len(in.Values)), 0, f.Grid.Time(in.First)
		for j, v := range in.Values {
			if h := in.HistogramAt(j); h != nil {
				out.Histograms = append(out.Histograms, promql.HPoint{T: t, H: h})
			} else if !kernel.IsAbsent(v) {
				floats[n] = promql.FPoint{T: t, F: v}
				n++
			}
			t += f.Grid.Step
		}
		out.Metric, out.DropName, out.Floats = in.Labels, f.DropName, floats[:n:n]
	}
	return matrix, nil
}
