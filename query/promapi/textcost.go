package promapi

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/strutil"

	"github.com/halitedb/halite/query/control"
)

// What parsing takes, in bytes, rounded up from the server's peak memory. A few
// bytes of a regular expression, such as \pL or x{1000}, compile to many kilobytes.
const (
	textByteCost     = 48
	patternCost      = 2 << 10
	patternByteCost  = 192
	unicodeClassCost = 32 << 10
	instructionCost  = 128
	runesPerCost     = 16 // of a character class, that take as much as an instruction
)

// reserveForText charges the query for parsing an expression or a selector,
// which the parser does without regard to any limit.
func (c *call) reserveForText(text string) error {
	err := c.query.Reserve(textByteCost * int64(len(text)))
	var inMatchers, isPattern bool
	var item parser.Item
	for lexer := parser.Lex(text); err == nil && item.Typ != parser.EOF && item.Typ != parser.ERROR; {
		switch lexer.NextItem(&item); item.Typ {
		case parser.LEFT_BRACE, parser.RIGHT_BRACE:
			inMatchers = item.Typ == parser.LEFT_BRACE
		case parser.EQL, parser.NEQ, parser.EQL_REGEX, parser.NEQ_REGEX:
			isPattern = item.Typ == parser.EQL_REGEX || item.Typ == parser.NEQ_REGEX
		case parser.STRING:
			if isPattern || !inMatchers { // any argument may be label_replace's pattern
				err = c.reserveForPattern(item.Val, inMatchers)
			}
			isPattern = false
		}
	}
	return err
}

// reserveForPattern leaves a malformed pattern for the parser to report.
func (c *call) reserveForPattern(quoted string, isMatcher bool) error {
	pattern, _ := strutil.Unquote(quoted)
	if words := strings.ReplaceAll(pattern, "|", ""); isMatcher && regexp.QuoteMeta(words) == words {
		return nil // a list of plain words is not compiled
	}
	classes := int64(strings.Count(pattern, `\p`) + strings.Count(pattern, `\P`))
	err := c.reserveCompiled(patternCost + patternByteCost*int64(len(pattern)) + unicodeClassCost*classes)
	if err != nil || !strings.Contains(pattern, "{") {
		return err
	}
	if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil {
		return c.reserveCompiled(instructionCost * instructions(tree))
	}
	return nil
}

// maxCompiledBytes limits the regular expressions of a query however much memory
// it may have, since compiling cannot be interrupted.
const maxCompiledBytes = 256 << 20

func (c *call) reserveCompiled(bytes int64) error {
	if err := c.query.Reserve(bytes); err != nil {
		return err
	}
	if c.compiledBytes += bytes; c.compiledBytes > maxCompiledBytes {
		return fmt.Errorf("%w: its regular expressions would compile to more than the limit of %d MiB", control.ErrMemory, maxCompiledBytes>>20)
	}
	return nil
}

// instructions estimates the size of a pattern once its repetitions are written out.
func instructions(re *syntax.Regexp) int64 {
	n := int64(1 + len(re.Rune)/runesPerCost)
	if re.Op == syntax.OpLiteral {
		n = int64(len(re.Rune))
	}
	for _, sub := range re.Sub {
		n += instructions(sub)
	}
	if re.Op == syntax.OpRepeat {
		n *= int64(max(re.Min, re.Max, 1))
	}
	return n
}
