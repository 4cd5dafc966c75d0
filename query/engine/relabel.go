package engine

import (
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/frame"
	"github.com/halitedb/halite/query/kernel"
)

func (p *planner) relabel(e *parser.Call, grid kernel.Grid) *operand {
	o := p.eval(&e.Args[0], grid)
	args := stringArgs(e)
	name, value := args[0], joiner(args[1], args[2:])
	if e.Func.Name == "label_replace" {
		value = replacer(args[1], args[2], args[3])
	}
	if value == nil || !isLabelName(name) {
		p.decline(o)
		return nil
	}
	return p.combine(func() (*frame.Frame, error) {
		var widest float64
		for _, s := range o.frame.Series {
			widest = max(widest, float64(s.Labels.ByteSize()))
		}
		// Relabel counts each value once it is built, which for the first could be too late.
		longest := longestValue(e, func(string) float64 { return widest })
		if err := p.env.Arena.Charge(int(min(longest, beyondAnyLimit))); err != nil {
			return nil, err
		}
		return p.env.Relabel(o.frame, name, value)
	}, o)
}

// stringArgs returns all arguments of label_replace or label_join but the first.
func stringArgs(e *parser.Call) []string {
	args := make([]string, len(e.Args)-1)
	for i, arg := range e.Args[1:] {
		for { // upstream leaves parentheses in the parameter of an aggregation
			paren, ok := arg.(*parser.ParenExpr)
			if !ok {
				break
			}
			arg = paren.Expr
		}
		args[i] = arg.(*parser.StringLiteral).Val
	}
	return args
}

// longestValue bounds the bytes that label_replace or label_join writes, given those of the labels it reads.
func longestValue(e *parser.Call, length func(name string) float64) (bytes float64) {
	args := stringArgs(e)
	if e.Func.Name == "label_replace" {
		return float64(len(args[1])) + float64(strings.Count(args[1], "$"))*length(args[2])
	}
	for _, name := range args[2:] {
		bytes += float64(len(args[1])) + length(name)
	}
	return bytes
}

// writtenLabels estimates by name the bytes of the labels that a subtree writes on
// each series, and all that it builds on the way. Nested calls multiply them.
func writtenLabels(node parser.Node) (lengths map[string]float64, built float64) {
	const storedLength = 32
	lengths = map[string]float64{}
	for child := range parser.ChildrenIter(node) {
		below, bytes := writtenLabels(child)
		for name, length := range below {
			lengths[name] = max(lengths[name], length)
		}
		built = max(built, bytes)
	}
	if e, ok := node.(*parser.Call); ok && (e.Func.Name == "label_replace" || e.Func.Name == "label_join") {
		name := stringArgs(e)[0]
		longest := min(longestValue(e, func(name string) float64 { return max(lengths[name], storedLength) }), beyondAnyLimit)
		lengths[name], built = max(lengths[name], longest), built+longest
	}
	return lengths, built
}

func isLabelName(name string) bool { return model.UTF8Validation.IsValidLabelName(name) }

// joiner and replacer return nil for arguments that are in error.
func joiner(separator string, sources []string) func(labels.Labels) (string, bool) {
	if slices.ContainsFunc(sources, func(name string) bool { return !isLabelName(name) }) {
		return nil
	}
	values := make([]string, len(sources))
	return func(ls labels.Labels) (string, bool) {
		for i, name := range sources {
			values[i] = ls.Get(name)
		}
		return strings.Join(values, separator), true
	}
}

func replacer(template, source, pattern string) func(labels.Labels) (string, bool) {
	re, err := regexp.Compile("^(?s:" + pattern + ")$")
	if err != nil {
		return nil
	}
	return func(ls labels.Labels) (string, bool) {
		text := ls.Get(source)
		match := re.FindStringSubmatchIndex(text)
		return string(re.ExpandString(nil, template, text, match)), match != nil
	}
}
