package tsdb

import (
	"context"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/run"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Policy is a table's settings as they stand at one moment. A region has no
// clock or schema of its own: each operation is given the policy to apply.
type Policy struct {
	Families [sample.NumFamilies]FamilyPolicy
	Rules    []Rule
	// OpenDay is the first day that still expects samples.
	OpenDay rowkey.Day
	// SizeFloor is the part of each family's Oldest that is there to free disk
	// space, so a run that it cuts is rewritten without waiting for the rest.
	SizeFloor int64
	// Days that end before ThinBefore are downsampled, if ThinInterval is set.
	ThinBefore   int64
	ThinInterval time.Duration
}

// A FamilyPolicy is the part of a Policy that differs between families.
type FamilyPolicy struct {
	run.Format
	Versions int
	// Oldest is the time before which samples have expired.
	Oldest int64
	// RunDays is the most days that one run since 1970 may span, at least 1.
	RunDays int64
}

// A Rule expires the samples of some series earlier than their family does.
type Rule struct {
	Matchers []*labels.Matcher
	Oldest   int64
}

// Terms are those under which a flush, compaction or split works.
type Terms struct {
	Policy *Policy
	// Pace is called often, with the bytes written since its last call, and once
	// more before a compaction commits. It may wait, or end the work with an error.
	Pace func(ctx context.Context, written int) error
}

// Unpaced returns the terms of work that goes at full speed.
func Unpaced(p *Policy) Terms { return Terms{p, func(context.Context, int) error { return nil }} }

// fingerprint changes whenever rewriting a run would give it other settings or
// remove series that have expired by a rule.
func (p *Policy) fingerprint(info *run.Info) uint32 {
	family := p.Families[info.Family]
	text := fmt.Append(nil, family.Compression, family.Bloom, family.InMemory, family.Versions)
	for _, rule := range p.Rules {
		if rule.Oldest > info.Range.Max {
			text = fmt.Append(text, rule.Matchers)
		}
	}
	return crc32.ChecksumIEEE(text)
}

// thinning returns the interval to which a window is to be downsampled, or 0.
func (p *Policy) thinning(family sample.Family, w window) time.Duration {
	if family == sample.Samples && w.last.End() < p.ThinBefore {
		return p.ThinInterval
	}
	return 0
}

// Horizon returns the time before which p may hide or downsample samples.
func (p *Policy) Horizon() int64 {
	horizon := max(p.Families[sample.Samples].Oldest, p.ThinBefore)
	for _, rule := range p.Rules {
		horizon = max(horizon, rule.Oldest)
	}
	return horizon
}
