package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/halitedb/halite/ingest/rules"
	"github.com/halitedb/halite/server"
)

type writeFlags struct {
	RelabelConfig      string   `env:"HALITE_RELABEL_CONFIG" placeholder:"FILE" help:"A YAML list of Prometheus' relabel_config to apply to live writes. SIGHUP reads it again."`
	ReplicaLabel       string   `env:"HALITE_REPLICA_LABEL" placeholder:"NAME" help:"The label that tells apart senders of the same data. One replica of each group is kept, without this label."`
	ReplicaGroupLabels nameList `env:"HALITE_REPLICA_GROUP_LABELS" default:"cluster" placeholder:"NAME,..." help:"The labels that name a group of replicas; if empty, a table is one group (default: ${default})."`
	ReplicaTimeout     duration `env:"HALITE_REPLICA_TIMEOUT" placeholder:"DURATION" help:"Switch to another replica after this much silence; at least two scrape intervals (default: 30s)."`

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
