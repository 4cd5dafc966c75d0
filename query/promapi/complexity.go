package promapi

import (
	"fmt"

	"github.com/prometheus/prometheus/promql/parser"
)

// Limits on the text of a query. Parsing cannot be interrupted, and its time
// grows with the square of an expression's depth, so they are checked before it.
const (
	maxQueryBytes = 1 << 20
	maxNesting    = 256
	maxOperators  = 2000
)

func checkLength(bytes int) error {
	if bytes > maxQueryBytes {
		return fmt.Errorf("%d bytes long, over the limit of %d", bytes, maxQueryBytes)
	}
	return nil
}

// checkComplexity refuses an expression that is too long or too deep.
// It leaves any other fault to the parser.
func checkComplexity(text string) error {
	if err := checkLength(len(text)); err != nil || len(text) <= maxNesting {
		return err
	}
	var item parser.Item
	var nesting, operators int
	var inMatchers bool
	for lexer := parser.Lex(text); item.Typ != parser.EOF && item.Typ != parser.ERROR; {
		switch lexer.NextItem(&item); {
		case item.Typ == parser.LEFT_BRACE || item.Typ == parser.RIGHT_BRACE:
			inMatchers = item.Typ == parser.LEFT_BRACE
		case item.Typ == parser.LEFT_PAREN:
			nesting++
		case item.Typ == parser.RIGHT_PAREN:
			nesting--
		case item.Typ == parser.COLON, item.Typ.IsOperator() && !inMatchers: // a colon is a subquery
			operators++
		}
		if nesting > maxNesting {
			return fmt.Errorf("parentheses are nested deeper than the limit of %d", maxNesting)
		}
		if operators > maxOperators {
			return fmt.Errorf("more operators and subqueries than the limit of %d", maxOperators)
		}
	}
	return nil
}
