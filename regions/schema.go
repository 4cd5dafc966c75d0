package regions

import (
	"cmp"
	"math/bits"
	"regexp"
	"regexp/syntax"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// DefaultTable is the table that always exists.
const DefaultTable = "default"

// Limits on a schema.
const (
	MinRetention     = time.Hour
	MaxPreSplit      = 1024
	MaxVersions      = 1000
	MaxRules         = 100
	MaxSelectorBytes = 4 << 10 // of a rule
	// maxRuleProgram limits the regular expressions of a rule, which stay compiled, with repetitions written out.
	maxRuleProgram = 10_000
)

const (
	defaultPreSplit = 4
	defaultVersions = 3
)

// A Schema holds a table's settings. Zero values stand for the defaults.
type Schema struct {
	// PreSplit is the number of regions that the table starts with, a power of
	// two. It cannot be altered.
	PreSplit int `json:"preSplit"`
	// Retention is how long samples are kept; zero leaves it to the server.
	Retention model.Duration `json:"retention,omitzero"`
	// Rules keep some series for a shorter time.
	Rules      []RetentionRule `json:"rules,omitempty"`
	Downsample Downsample      `json:"downsample,omitzero"`
	Limits     Limits          `json:"limits,omitzero"`

	Samples   Family `json:"samples"`
	Exemplars Family `json:"exemplars"`
	Notes     Family `json:"notes"`
}

// A RetentionRule limits how long the series that match a selector are kept.
// Where several rules or retentions apply, the shortest wins.
type RetentionRule struct {
	Selector  string         `json:"selector"`
	Retention model.Duration `json:"retention"`
}

// Downsample thins samples older than After to a few of each Interval. The
// zero value keeps them all.
type Downsample struct {
	After    model.Duration `json:"after"`
	Interval model.Duration `json:"interval"`
}

// A Family holds the settings of one column family.
type Family struct {
	// TTL, if set, takes the place of the table's retention.
	TTL         model.Duration  `json:"ttl,omitzero"`
	Compression run.Compression `json:"compression"`
	NoBloom     bool            `json:"noBloom,omitzero"`
	// InMemory serves the family's runs from RAM, while they fit.
	InMemory bool `json:"inMemory,omitzero"`
	// Versions is how many values of one instant are kept, the current one included.
	Versions int `json:"versions"`
}

// Family returns the settings of f, for reading or changing.
func (s *Schema) Family(f sample.Family) *Family {
	return [sample.NumFamilies]*Family{&s.Samples, &s.Exemplars, &s.Notes}[f]
}

func (s Schema) clone() Schema {
	s.Rules = slices.Clone(s.Rules)
	return s
}

// A compiledSchema is a valid schema with its defaults filled in.
type compiledSchema struct {
	Schema
	matchers [][]*labels.Matcher // of each rule
}

var tableName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func compileSchema(s Schema) (*compiledSchema, error) {
	c := &compiledSchema{Schema: s.clone()}
	c.PreSplit = cmp.Or(c.PreSplit, defaultPreSplit)
	if c.PreSplit > MaxPreSplit || c.PreSplit < 0 || bits.OnesCount(uint(c.PreSplit)) != 1 {
		return nil, errorOf(ErrInvalid, "pre-split count %d is not a power of two from 1 to %d", c.PreSplit, MaxPreSplit)
	}
	if err := checkRetention("retention", c.Retention); err != nil {
		return nil, err
	}
	for f := range sample.Family(sample.NumFamilies) {
		if err := c.Family(f).complete(f); err != nil {
			return nil, err
		}
	}
	if err := c.compileRules(); err != nil {
		return nil, err
	}
	return c, cmp.Or(c.Downsample.check(), c.Limits.check())
}

func (c *compiledSchema) compileRules() error {
	if len(c.Rules) > MaxRules {
		return errorOf(ErrInvalid, "%d retention rules, over the limit of %d", len(c.Rules), MaxRules)
	}
	for _, rule := range c.Rules {
		if len(rule.Selector) > MaxSelectorBytes {
			return errorOf(ErrInvalid, "a retention selector is over the limit of %d bytes", MaxSelectorBytes)
		}
		matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(rule.Selector)
		switch {
		case err != nil:
			return errorOf(ErrInvalid, "retention selector %q: %w", rule.Selector, err)
		case len(matchers) == 0:
			return errorOf(ErrInvalid, "retention selector %q matches everything: set the table's retention instead", rule.Selector)
		case programSize(matchers) > maxRuleProgram:
			return errorOf(ErrInvalid, "the regular expressions of retention selector %.100q are over the limit of %d characters, with repetitions written out", rule.Selector, maxRuleProgram)
		case rule.Retention < model.Duration(MinRetention):
			return errorOf(ErrInvalid, "the retention of %s is %s, under the minimum of one hour", rule.Selector, rule.Retention)
		}
		c.matchers = append(c.matchers, matchers)
	}
	return nil
}

func programSize(matchers []*labels.Matcher) (instructions int) {
	for _, m := range matchers {
		if m.Type != labels.MatchRegexp && m.Type != labels.MatchNotRegexp {
			continue
		}
		if tree, err := syntax.Parse(m.Value, syntax.Perl); err == nil { // it has compiled before
			program, _ := syntax.Compile(tree.Simplify())
			instructions += len(program.Inst)
		}
	}
	return instructions
}

func (f *Family) complete(which sample.Family) error {
	f.Versions = cmp.Or(f.Versions, defaultVersions)
	if which == sample.Samples {
		f.Compression = cmp.Or(f.Compression, run.NoCompression) // tiles are compressed already
	}
	f.Compression = cmp.Or(f.Compression, run.Snappy)
	if !f.Compression.IsValid() {
		return errorOf(ErrInvalid, "family %s: compression %q is not one of none, snappy and zstd", which, f.Compression)
	}
	if f.Versions < 1 || f.Versions > MaxVersions {
		return errorOf(ErrInvalid, "family %s: versions is %d, not from 1 to %d", which, f.Versions, MaxVersions)
	}
	return checkRetention("the TTL of family "+which.String(), f.TTL)
}

func checkRetention(what string, d model.Duration) error {
	if d != 0 && d < model.Duration(MinRetention) {
		return errorOf(ErrInvalid, "%s is %s, under the minimum of one hour", what, d)
	}
	return nil
}

func (d Downsample) check() error {
	interval := time.Duration(d.Interval)
	switch {
	case d == Downsample{}:
		return nil
	case d.After < model.Duration(MinRetention):
		return errorOf(ErrInvalid, "downsampling starts after %s, under the minimum of one hour", d.After)
	case interval < time.Second || interval%time.Second != 0 || 24*time.Hour%interval != 0:
		return errorOf(ErrInvalid, "the downsampling interval %s is not a whole number of seconds that divides a day", d.Interval)
	}
	return nil
}
