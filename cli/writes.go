package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/otlptranslator"

	"github.com/halitedb/halite/ingest/otlp"
	"github.com/halitedb/halite/ingest/rules"
	"github.com/halitedb/halite/server"
)

type writeFlags struct {
	RelabelConfig      string   `env:"HALITE_RELABEL_CONFIG" placeholder:"FILE" help:"A YAML list of Prometheus' relabel_config to apply to live writes. SIGHUP reads it again."`
	ReplicaLabel       string   `env:"HALITE_REPLICA_LABEL" placeholder:"NAME" help:"The label that tells apart senders of the same data. One replica of each group is kept, without this label."`
	ReplicaGroupLabels nameList `env:"HALITE_REPLICA_GROUP_LABELS" default:"cluster" placeholder:"NAME,..." help:"The labels that name a group of replicas; if empty, a table is one group (default: ${default})."`
	ReplicaTimeout     duration `env:"HALITE_REPLICA_TIMEOUT" placeholder:"DURATION" help:"Switch to another replica after this much silence; at least two scrape intervals (default: 30s)."`

	OTLP struct {
		Translation     string   `env:"HALITE_OTLP_TRANSLATION" enum:"UnderscoreEscapingWithSuffixes,UnderscoreEscapingWithoutSuffixes,NoUTF8EscapingWithSuffixes,NoTranslation" default:"UnderscoreEscapingWithSuffixes" placeholder:"STRATEGY" help:"How OTLP names become Prometheus names; one of UnderscoreEscapingWithSuffixes (the default), UnderscoreEscapingWithoutSuffixes, NoUTF8EscapingWithSuffixes and NoTranslation."`
		Promote         nameList `env:"HALITE_OTLP_PROMOTE" placeholder:"ATTRIBUTE,..." help:"Resource attributes to put on every series as labels; * for all."`
		Ignore          nameList `env:"HALITE_OTLP_IGNORE" placeholder:"ATTRIBUTE,..." help:"Resource attributes that --otlp-promote=* leaves out."`
		KeepIdentifying bool     `env:"HALITE_OTLP_KEEP_IDENTIFYING" help:"Keep on target_info the attributes that job and instance are made from."`
		ScopeLabels     bool     `env:"HALITE_OTLP_SCOPE_LABELS" help:"Add the instrumentation scope as labels: otel_scope_name, otel_scope_version, otel_scope_schema_url and the scope's attributes."`
		CustomBuckets   bool     `env:"HALITE_OTLP_CUSTOM_BUCKETS" help:"Store explicit histograms as native histograms, and not as _bucket, _sum and _count."`
	} `embed:"" prefix:"otlp-"`

	OpenTSDBChars string `name:"opentsdb-chars" env:"HALITE_OPENTSDB_CHARS" placeholder:"CHARS" help:"Characters to allow in OpenTSDB's metrics and tags besides letters, digits and -_./"`
}

// A nameList is names with commas between them.
type nameList string

func (l nameList) names() (names []string) {
	for name := range strings.SplitSeq(string(l), ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (f *writeFlags) apply(opts *server.Options) error {
	opts.OTLP = otlp.Options{
		Strategy:        otlptranslator.TranslationStrategyOption(f.OTLP.Translation),
		Promote:         f.OTLP.Promote.names(),
		Ignore:          f.OTLP.Ignore.names(),
		KeepIdentifying: f.OTLP.KeepIdentifying,
		ScopeLabels:     f.OTLP.ScopeLabels,
		CustomBuckets:   f.OTLP.CustomBuckets,
	}
	opts.Writes.OpenTSDBChars = f.OpenTSDBChars
	opts.Writes.Rules = rules.Options{
		RelabelFile:    f.RelabelConfig,
		ReplicaLabel:   f.ReplicaLabel,
		GroupLabels:    f.ReplicaGroupLabels.names(),
		ReplicaTimeout: time.Duration(f.ReplicaTimeout),
	}
	if slices.Contains(opts.Writes.Rules.GroupLabels, f.ReplicaLabel) {
		return errors.New("--replica-label must not be one of --replica-group-labels: each replica would be a group of its own")
	}
	return nil
}
