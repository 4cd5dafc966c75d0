package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/admin"
	"github.com/halitedb/halite/tsdb/sample"
)

type tableCommands struct {
	Create   createTableCommand   `cmd:"" help:"Create a table."`
	List     listTablesCommand    `cmd:"" help:"List the tables."`
	Describe describeTableCommand `cmd:"" help:"Show a table's settings, regions, limits and usage."`
	Alter    alterTableCommand    `cmd:"" help:"Change a table's settings; those not named stay as they are."`
	Drop     dropTableCommand     `cmd:"" help:"Delete a table and all its data."`
}

type namedTable struct {
	Name string `arg:"" help:"The table's name: up to 64 letters, digits, _ and -."`
	serverFlags
}

func (t namedTable) call(method string, body any) call {
	return call{method: method, path: "admin/tables/" + url.PathEscape(t.Name), body: body}
}

// schemaFlags are nil where a setting is to be left alone.
type schemaFlags struct {
	Retention          *age            `placeholder:"DURATION" help:"Delete samples older than this; off leaves it to the server's --retention."`
	Retain             []retentionRule `sep:"none" placeholder:"SELECTOR=DURATION" help:"Keep some series for less time, as in '{env=\"dev\"}=7d'; =off removes the rule. May be repeated."`
	DownsampleAfter    *age            `placeholder:"DURATION" help:"Thin the samples older than this, for good; off stops thinning."`
	DownsampleInterval *duration       `placeholder:"DURATION" help:"Keep a few samples of each such interval, which must divide a day."`

	Families struct {
		Family      []string `enum:"samples,exemplars,notes" default:"samples" placeholder:"NAME" help:"The families that the flags below apply to: samples, exemplars or notes (default: ${default})."`
		TTL         *age     `placeholder:"DURATION" help:"The family's own retention, in place of the table's; off removes it."`
		Compression *string  `enum:"none,snappy,zstd" placeholder:"NAME" help:"Block compression: none, snappy or zstd."`
		Bloom       *bool    `negatable:"" help:"Write bloom filters (on by default)."`
		InMemory    *bool    `negatable:"" help:"Serve the family's runs from RAM, while they fit."`
		Versions    *count   `placeholder:"N" help:"Values to keep for one instant, the current one included (3 by default)."`
	} `embed:"" group:"Column families:"`

	Limits limitFlags `embed:"" group:"Limits, which only an operator may change (off removes one):"`
}

// A retentionRule whose retention is zero removes the rule for its selector.
type retentionRule regions.RetentionRule

func (r *retentionRule) UnmarshalText(text []byte) error {
	i := strings.LastIndex(string(text), "=")
	if i <= 0 || strings.ContainsAny(string(text[i:]), `"'}`) {
		return fmt.Errorf(`%q is not SELECTOR=DURATION, as in {env="dev"}=7d`, text)
	}
	r.Selector = strings.TrimSpace(string(text[:i]))
	return (*age)(&r.Retention).UnmarshalText([]byte(strings.TrimSpace(string(text[i+1:]))))
}

// members is a JSON object that names only what is to change.
type members map[string]any

func put[T any](m members, name string, value *T) {
	if value != nil {
		m[name] = *value
	}
}

// patch returns the changes to a schema that now has the given rules.
func (f schemaFlags) patch(rules []regions.RetentionRule) (members, error) {
	patch, downsample, family := members{}, members{}, members{}
	put(patch, "retention", f.Retention)
	if len(f.Retain) > 0 {
		rules, err := f.editRules(rules)
		if err != nil {
			return nil, err
		}
		patch["rules"] = rules
	}

	put(downsample, "after", f.DownsampleAfter)
	if f.DownsampleInterval != nil {
		downsample["interval"] = model.Duration(*f.DownsampleInterval)
	} else if f.DownsampleAfter != nil && *f.DownsampleAfter == 0 {
		downsample["interval"] = model.Duration(0)
	}
	if len(downsample) > 0 {
		patch["downsample"] = downsample
	}

	put(family, "ttl", f.Families.TTL)
	put(family, "compression", f.Families.Compression)
	put(family, "inMemory", f.Families.InMemory)
	put(family, "versions", f.Families.Versions)
	if f.Families.Bloom != nil {
		family["noBloom"] = !*f.Families.Bloom
	}
	if len(family) > 0 {
		for _, name := range f.Families.Family {
			patch[name] = family
		}
	}
	if limits := f.Limits.patch(); len(limits) > 0 {
		patch["limits"] = limits
	}
	return patch, nil
}

func (f schemaFlags) editRules(old []regions.RetentionRule) ([]regions.RetentionRule, error) {
	rules := append([]regions.RetentionRule{}, old...)
	for _, edit := range f.Retain {
		before := len(rules)
		rules = slices.DeleteFunc(rules, func(r regions.RetentionRule) bool { return sameSelector(r.Selector, edit.Selector) })
		if edit.Retention != 0 {
			rules = append(rules, regions.RetentionRule(edit))
		} else if len(rules) == before {
			return nil, fmt.Errorf(`the table has no rule for %s: "halite table describe" lists its rules`, edit.Selector)
		}
	}
	return rules, nil
}

// sameSelector sees through spacing, quotes and order. The shortest rule wins,
// so an old one that survived under another spelling would go on deleting.
func sameSelector(a, b string) bool {
	parsed, err := promapi.ParseSelectors([]string{a, b})
	if err != nil {
		return a == b
	}
	var spelled [2][]string
	for i, matchers := range parsed {
		for _, m := range matchers {
			spelled[i] = append(spelled[i], m.String())
		}
		slices.Sort(spelled[i])
	}
	return slices.Equal(spelled[0], spelled[1])
}

type createTableCommand struct {
	namedTable
	PreSplit *count `placeholder:"N" help:"The regions to start with; a power of two (default: 4)."`
	schemaFlags
}

func (c *createTableCommand) Run(ctx context.Context, console console) error {
	schema, err := c.patch(nil)
	if err != nil {
		return err
	}
	put(schema, "preSplit", c.PreSplit)
	return c.act(ctx, console, c.call(http.MethodPost, schema), fmt.Sprintf("Created table %s.", c.Name))
}

type alterTableCommand struct {
	namedTable
	schemaFlags
}

func (c *alterTableCommand) Run(ctx context.Context, console console) error {
	body, err := c.fetch(ctx, c.call(http.MethodGet, nil))
	if err != nil {
		return err
	}
	current, err := unwrap[admin.Table](body)
	if err != nil {
		return err
	}
	patch, err := c.patch(current.Data.Schema.Rules)
	if err != nil {
		return err
	}
	if len(patch) == 0 {
		return errors.New(`nothing to change: "halite table alter --help" lists the settings`)
	}
	return c.act(ctx, console, c.call(http.MethodPatch, patch), fmt.Sprintf("Altered table %s.", c.Name))
}

type dropTableCommand struct{ namedTable }

func (c *dropTableCommand) Run(ctx context.Context, console console) error {
	return c.act(ctx, console, c.call(http.MethodDelete, nil), fmt.Sprintf("Dropped table %s.", c.Name))
}

type listTablesCommand struct {
	serverFlags
	reportFlags
}

func (c *listTablesCommand) Run(ctx context.Context, console console) error {
	return report(ctx, console, c.serverFlags, c.reportFlags, call{path: "admin/tables"}, func(tables []admin.Table) []grid {
		g := grid{{"TABLE", "REGIONS", "SERIES", "DISK", "RETENTION"}}
		for _, t := range tables {
			series, disk := 0, size(0)
			for _, r := range t.Regions {
				series, disk = series+r.Series, disk+size(r.RunBytes)
			}
			g.add(t.Name, len(t.Regions), series, disk, ageOr(t.Schema.Retention, "the server's"))
		}
		return []grid{g}
	})
}

type describeTableCommand struct {
	namedTable
	reportFlags
}

func (c *describeTableCommand) Run(ctx context.Context, console console) error {
	return report(ctx, console, c.serverFlags, c.reportFlags, c.call(http.MethodGet, nil), func(t admin.Table) []grid {
		var settings grid
		settings.add("Table", t.Name)
		settings.add("Pre-split", t.Schema.PreSplit)
		settings.add("Retention", ageOr(t.Schema.Retention, "the server's"))
		for _, rule := range t.Schema.Rules {
			settings.add("Retain", fmt.Sprintf("%s for %s", rule.Selector, rule.Retention))
		}
		thinning := "off"
		if d := t.Schema.Downsample; d.After != 0 {
			thinning = fmt.Sprintf("to %s after %s", d.Interval, d.After)
		}
		settings.add("Downsampling", thinning)

		families := grid{{"FAMILY", "TTL", "COMPRESSION", "BLOOM", "IN MEMORY", "VERSIONS"}}
		for which := range sample.Family(sample.NumFamilies) {
			f := t.Schema.Family(which)
			families.add(which, ageOr(f.TTL, "the table's"), f.Compression, !f.NoBloom, f.InMemory, f.Versions)
		}
		return []grid{settings, families, regionGrid(t.Regions), limitGrid(t)}
	})
}

func ageOr(d model.Duration, unset string) string {
	if d == 0 {
		return unset
	}
	return d.String()
}
