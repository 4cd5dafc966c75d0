package engine

import (
	"cmp"
	"fmt"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/query/control"
)

// maxSubquerySteps allows 30 days at one step a second.
const maxSubquerySteps = 3_000_000

// beyondAnyLimit caps estimates, which are floats because their factors could overflow an integer.
const beyondAnyLimit = 1 << 50

// expect waits until it is the query's turn to work on this many samples.
func expect(account *control.Query, samples float64) error {
	return account.Expect(int64(min(samples, beyondAnyLimit)))
}

// admitSubqueries refuses a subquery with too many steps, before anything is
// allocated for them, and lets one with many wait its turn.
func admitSubqueries(account *control.Query, stmt *parser.EvalStmt) error {
	var admit func(node parser.Node, span float64) error
	admit = func(node parser.Node, span float64) error {
		if sub, ok := node.(*parser.SubqueryExpr); ok {
			if sub.Timestamp != nil {
				span = 0
			}
			span += sub.Range.Seconds()
			step := cmp.Or(sub.Step, defaultSubqueryStep)
			steps := span / step.Seconds()
			if steps > maxSubquerySteps {
				return fmt.Errorf("a subquery with a step of %s needs %.0f steps, over the limit of %d; use a longer step or a shorter range",
					model.Duration(step), steps, maxSubquerySteps)
			}
			const bytesPerStep = 32 // upstream's statistics and one series
			if err := expect(account, steps); err != nil {
				return err
			}
			if err := account.Reserve(bytesPerStep * int64(steps)); err != nil {
				return err
			}
		}
		for child := range parser.ChildrenIter(node) {
			if err := admit(child, span); err != nil {
				return err
			}
		}
		return nil
	}
	return admit(stmt.Expr, stmt.End.Sub(stmt.Start).Seconds())
}
