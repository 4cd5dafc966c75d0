package frame

import (
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/schema"

	"github.com/halitedb/halite/query/kernel"
)

// Binary evaluates an operator between two vectors.
func (e Env) Binary(left, right *Frame, op parser.ItemType, asBool bool, m *parser.VectorMatching) (*Frame, error) {
	signature := NewGrouping(m.MatchingLabels, !m.On)
	var out *Frame
	var err error
	switch {
	case op.IsSetOperator():
		out, err = e.setOperator(left, right, op, signature)
	case !kernel.IsBinary(op), m.FillValues.LHS != nil, m.FillValues.RHS != nil,
		slices.ContainsFunc(m.Include, schema.IsMetadataLabel), left.hasHistograms(), right.hasHistograms():
		err = kernel.ErrUnusual
	default:
		j := join{Env: e, VectorMatching: m, op: op, asBool: asBool, signature: signature}
		out, err = j.run(left, right)
	}
	if err != nil {
		return nil, err
	}
	out.Notes.Merge(left.Notes)
	out.Notes.Merge(right.Notes)
	return out, nil
}

// A join pairs each series of the "many" side with those of the "one" side that
// have its signature. Several may, as long as they are never there at once.
type join struct {
	Env
	*parser.VectorMatching
	op        parser.ItemType
	asBool    bool
	signature Grouping
	builder   *labels.Builder
}

func (j *join) run(left, right *Frame) (*Frame, error) {
	many, one := left.Series, right.Series
	if j.Card == parser.CardOneToMany {
		many, one = one, many
	}
	partners := groupBy(one, j.signature.key)
	for _, members := range partners.members {
		if len(members) == 1 {
			continue
		}
		if _, err := j.overlay(rowsOf(one, members)); err != nil {
			return nil, err
		}
	}

	j.builder = labels.NewBuilder(labels.EmptyLabels())
	out := &Frame{Grid: left.Grid, DropName: j.asBool, Series: make([]Series, 0, len(many))}
	// Two matches for one result are an error even if a comparison then removes
	// them, or keeps their names apart. For other operators Unite finds them.
	matches := &Frame{}
	for _, s := range many {
		group, ok := partners.find(s.Labels)
		if !ok {
			continue
		}
		for _, at := range partners.members[group] {
			ls := j.resultLabels(s.Labels, one[at].Labels)
			if err := j.pair(out, ls, j.op, s.Row, one[at].Row); err != nil {
				return nil, err
			}
			if !j.op.IsComparisonOperator() {
				continue
			}
			if err := j.pair(matches, WithoutName(ls), parser.ADD, s.Row, one[at].Row); err != nil {
				return nil, err
			}
		}
	}
	if err := j.Unite(matches); err != nil {
		return nil, err
	}
	return out, j.Unite(out)
}

// pair adds the result of op on two rows to out.
func (j *join) pair(out *Frame, ls labels.Labels, op parser.ItemType, many, one kernel.Row) error {
	left, right := many.Between(one.First, one.End()), one.Between(many.First, many.End())
	if j.Card == parser.CardOneToMany {
		left, right = right, left
	}
	values, err := j.Arena.Floats(len(left.Values))
	if err != nil {
		return err
	}
	kernel.Binary(op, j.asBool, values, left.Values, right.Values)
	return j.add(out, ls, kernel.Row{First: left.First, Values: values})
}

func (j *join) resultLabels(many, one labels.Labels) labels.Labels {
	if !j.op.IsComparisonOperator() || j.asBool && !j.DelayNames {
		many = WithoutName(many)
	}
	b := j.builder
	b.Reset(many)
	switch {
	case j.Card != parser.CardOneToOne:
		for _, name := range j.Include {
			b.Set(name, one.Get(name))
		}
	case j.On:
		b.Keep(j.MatchingLabels...)
	default:
		b.Del(j.MatchingLabels...)
	}
	return b.Labels()
}

func (e Env) setOperator(left, right *Frame, op parser.ItemType, signature Grouping) (*Frame, error) {
	out := &Frame{Grid: left.Grid, DropName: left.DropName}
	if op != parser.LOR {
		return out, e.filter(out, left.Series, right.Series, signature, op == parser.LAND)
	}
	switch {
	case len(left.Series) == 0:
		out.DropName = right.DropName
	case len(right.Series) == 0 || left.DropName == right.DropName:
	case e.DelayNames:
		return nil, kernel.ErrUnusual // only some of the names are to go
	default:
		out.DropName = false
	}
	out.Series = slices.Clone(left.Series)
	if err := e.filter(out, right.Series, left.Series, signature, false); err != nil {
		return nil, err
	}
	return out, e.Unite(out)
}

// filter adds to out the results of series that do, or do not, have a match among others.
func (e Env) filter(out *Frame, series, others []Series, signature Grouping, keepMatched bool) error {
	matches := groupBy(others, signature.key)
	present := make([]kernel.Row, len(matches.members))
	for _, s := range series {
		var mask kernel.Row
		var err error
		if group, ok := matches.find(s.Labels); ok {
			if present[group].IsEmpty() {
				present[group], err = e.reduce(rowsOf(others, matches.members[group]), &Aggregation{Op: parser.COUNT}, out.Grid)
			}
			mask = present[group]
		}
		if keepMatched {
			s.Row = s.Between(mask.First, mask.End())
		}
		if !mask.IsEmpty() && err == nil {
			s.Row, err = e.masked(s.Row, mask, keepMatched)
		}
		if err == nil {
			err = e.add(out, s.Labels, s.Row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// masked returns the results of row at the steps where mask has one, or where it has none.
func (e Env) masked(row, mask kernel.Row, keepMatched bool) (kernel.Row, error) {
	row, err := e.Arena.Keep(row)
	row.Flat = false
	for i := range row.Values {
		if kernel.IsAbsent(valueAt(&mask, row.First+i)) == keepMatched {
			if row.Values[i] = kernel.Absent(); row.Histograms != nil {
				row.Histograms[i] = nil
			}
		}
	}
	return row, err
}
