package opentsdb

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/halitedb/halite/query/promapi/promjson"
	"github.com/halitedb/halite/tsdb/sample"
)

// An expRequest is a call to /api/query/exp.
type expRequest struct {
	Time struct {
		timeSpan
		Aggregator  text         `json:"aggregator"`
		Rate        flag         `json:"rate"`
		RateOptions *rateOptions `json:"rateOptions"`
		Downsampler *struct {
			Interval   text        `json:"interval"`
			Aggregator text        `json:"aggregator"`
			FillPolicy *fillPolicy `json:"fillPolicy"`
		} `json:"downsampler"`
	} `json:"time"`
	Filters     []expFilter     `json:"filters"`
	Metrics     []expMetric     `json:"metrics"`
	Expressions []expExpression `json:"expressions"`
	Outputs     []expOutput     `json:"outputs"`
}

type expFilter struct {
	ID           text     `json:"id"`
	Tags         []filter `json:"tags"`
	ExplicitTags flag     `json:"explicitTags"`
}

type expMetric struct {
	ID         text        `json:"id"`
	Metric     text        `json:"metric"`
	Filter     text        `json:"filter"`
	Aggregator text        `json:"aggregator"`
	TimeOffset text        `json:"timeOffset"`
	FillPolicy *fillPolicy `json:"fillPolicy"`
}

type expExpression struct {
	ID         text        `json:"id"`
	Expr       text        `json:"expr"`
	Join       join        `json:"join"`
	FillPolicy *fillPolicy `json:"fillPolicy"`
}

type expOutput struct {
	ID    text `json:"id"`
	Alias text `json:"alias"`
}

type fillPolicy struct {
	Policy text `json:"policy"`
	Value  text `json:"value"`
}

// A variable is a metric or an expression, evaluated.
type variable struct {
	operand
	metrics   []string // that it comes from
	showsNull bool
}

// setFill sets what stands for the variable's gaps, if there is a policy.
func (v *variable) setFill(p *fillPolicy) (err error) {
	if p == nil {
		return nil
	}
	switch policy := strings.ToLower(string(p.Policy)); policy {
	case "zero":
		v.missing = 0
	case "", "none", "nan", "null":
		v.missing, v.showsNull = math.NaN(), policy == "null"
	case "scalar":
		if v.missing, err = strconv.ParseFloat(string(p.Value), 64); err != nil || math.IsInf(v.missing, 0) {
			return badRequest("The scalar fill policy needs a finite value, not %.40q", p.Value)
		}
	default:
		return badRequest("Unrecognized fill policy %.40q: use nan, null, zero or scalar", p.Policy)
	}
	return nil
}

// An expEvaluation works out each variable once, when it is first needed.
type expEvaluation struct {
	*call
	expRequest
	within    sample.Range
	variables map[text]*variable // nil while it is being evaluated
}

func (x *expEvaluation) variable(id text) (v *variable, err error) {
	if v, isMet := x.variables[id]; v != nil {
		return v, nil
	} else if isMet {
		return nil, badRequest("Circular reference in the expression %.40q", id)
	}
	x.variables[id] = nil
	if i := slices.IndexFunc(x.Metrics, func(m expMetric) bool { return m.ID == id }); i >= 0 {
		v, err = x.metric(&x.Metrics[i])
	} else if i := slices.IndexFunc(x.Expressions, func(e expExpression) bool { return e.ID == id }); i >= 0 {
		v, err = x.expression(&x.Expressions[i])
	} else {
		err = badRequest("No metric or expression has the id %.40q", id)
	}
	x.variables[id] = v
	return v, err
}

func (x *expEvaluation) metric(m *expMetric) (_ *variable, err error) {
	v := &variable{metrics: []string{string(m.Metric)}}
	q := &subQuery{Aggregator: cmp.Or(m.Aggregator, x.Time.Aggregator), Metric: m.Metric, Rate: x.Time.Rate, RateOptions: x.Time.RateOptions}
	policy := m.FillPolicy
	if d := x.Time.Downsampler; d != nil {
		if q.Downsample = d.Interval + "-" + d.Aggregator; d.FillPolicy != nil {
			q.Downsample, policy = q.Downsample+"-"+d.FillPolicy.Policy, cmp.Or(policy, d.FillPolicy)
		}
	}
	if m.Filter != "" {
		i := slices.IndexFunc(x.Filters, func(f expFilter) bool { return f.ID == m.Filter })
		if i < 0 {
			return nil, badRequest("No filter has the id %.40q", m.Filter)
		}
		q.Filters, q.ExplicitTags = x.Filters[i].Tags, x.Filters[i].ExplicitTags
	}
	var shift int64
	if m.TimeOffset != "" {
		if shift, err = parseShift(string(m.TimeOffset)); err != nil {
			return nil, err
		}
	}
	if err := v.setFill(policy); err != nil {
		return nil, err
	}
	v.results, err = x.runShifted(&request{timeSpan: x.Time.timeSpan}, q, x.within, shift)
	return v, err
}

func (x *expEvaluation) expression(e *expExpression) (*variable, error) {
	f, err := parseFormula(string(e.Expr))
	if err != nil {
		return nil, badRequest("Invalid expression %.100q: %s", e.Expr, err)
	} else if len(f.variables) == 0 {
		return nil, badRequest("The expression %.100q has no metric", e.Expr)
	}
	v, operands := &variable{operand: operand{missing: math.NaN()}}, make([]operand, len(f.variables))
	for i, id := range f.variables {
		input, err := x.variable(text(id))
		if err != nil {
			return nil, err
		}
		operands[i], v.metrics = input.operand, append(v.metrics, input.metrics...)
	}
	slices.Sort(v.metrics)
	v.metrics = slices.Compact(v.metrics)
	if err := v.setFill(e.FillPolicy); err != nil {
		return nil, err
	}
	v.results, err = x.combine(operands, e.Join, f.calculate)
	return v, err
}

// checkIDs also chooses the outputs, if the request leaves that open.
func (r *expRequest) checkIDs() error {
	const maxVariables = 1000
	var all []expOutput
	for _, m := range r.Metrics {
		all = append(all, expOutput{ID: m.ID})
	}
	for _, e := range r.Expressions {
		all = append(all, expOutput{ID: e.ID})
	}
	if len(r.Metrics) == 0 || max(len(all), len(r.Outputs)) > maxVariables {
		return badRequest("There must be a metric, and at most %d metrics and expressions", maxVariables)
	}
	for i, o := range all {
		if o.ID == "" || slices.Contains(all[:i], o) {
			return badRequest("The id %.40q is empty or repeated", o.ID)
		}
	}
	if len(r.Outputs) == 0 {
		if r.Outputs = all; len(r.Expressions) > 0 {
			r.Outputs = all[len(r.Metrics):]
		}
	}
	return nil
}

// expressionQuery serves /api/query/exp.
func expressionQuery(c *call) (_ reply, err error) {
	x := expEvaluation{call: c, variables: map[text]*variable{}}
	if err := c.decode(&x.expRequest); err != nil {
		return reply{}, err
	}
	if err := x.checkIDs(); err != nil {
		return reply{}, err
	}
	if x.within, err = c.startQuery("exp", &x.Time.timeSpan); err != nil {
		return reply{}, err
	}
	for _, output := range x.Outputs {
		if _, err := x.variable(output.ID); err != nil {
			return reply{}, err
		}
	}
	return reply{stream: func(e *promjson.Encoder) {
		e.Raw(`{"outputs":[`)
		for i := 0; i < len(x.Outputs) && e.Element(i); i++ {
			x.encodeOutput(e, x.Outputs[i])
		}
		e.Raw("]")
		encodeField(e, "query", json.RawMessage(c.body))
		e.Raw("}")
	}}, nil
}

func (x *expEvaluation) encodeOutput(e *promjson.Encoder, output expOutput) {
	v := x.variables[output.ID]
	e.Raw(`{"id":`)
	if e.String(string(output.ID)); output.Alias != "" {
		encodeField(e, "alias", output.Alias)
	}
	columns := make([]*result, len(v.results))
	for i := range columns {
		columns[i] = &v.results[i]
	}
	e.Raw(`,"dps":[`)
	var rows, first, last int64
	err := x.align(columns, func(t int64, at []int) {
		if e.Element(int(rows)); rows == 0 {
			first = t
		}
		rows, last = rows+1, t
		e.Append(func(dst []byte) []byte { return v.appendRow(dst, t, at) })
	})
	if err != nil {
		e.Fail(err)
	}
	e.Raw("]")
	encodeField(e, "dpsMeta", map[string]int64{"firstTimestamp": first, "lastTimestamp": last, "setCount": rows, "series": int64(len(columns))})
	e.Raw(`,"meta":[{"index":0,"metrics":["timestamp"]}`)
	for i := 0; i < len(columns) && e.Element(i+1); i++ {
		e.Raw(`{"index":` + strconv.Itoa(i+1) + `,"metrics":`)
		e.Strings(v.metrics)
		encodeTags(e, columns[i].Tags, `,"commonTags":{`, `},"aggregatedTags":[`)
		e.Raw("}")
	}
	e.Raw("]}")
}

func (v *variable) appendRow(dst []byte, t int64, at []int) []byte {
	dst = promjson.AppendInt(append(dst, '['), t)
	for i := range at {
		point := sample.Sample{Value: math.NaN()}
		if at[i] >= 0 {
			point = v.results[i].Points.At(at[i])
		}
		if math.IsNaN(point.Value) {
			point.Value = v.missing
		}
		dst = appendNumber(append(dst, ','), &point, v.showsNull)
	}
	return append(dst, ']')
}
