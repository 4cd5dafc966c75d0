package metadata

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const (
	seriesName     = "__metadata__"
	formatVersion  = 1
	recordsPerNote = 256
)

type note struct {
	Version int      `json:"version"`
	Records []record `json:"records"`
}

// A log is the notes from first to last.
type log struct {
	first, last int64 // times; 0 if there are none
	bytes       int   // of its records
}

// isLongFor reports whether the log should restart, given what it describes.
func (l *log) isLongFor(liveBytes int) bool { return l.bytes > 8*liveBytes }

// replay finds the log and visits its records in order.
func (l *log) replay(ctx context.Context, s regions.Share, visit func(record)) error {
	*l = log{}
	req := tsdb.Request{
		Family: sample.Notes, Range: sample.AllTime(), Latest: true,
		Matchers: tsdb.Matchers{labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, seriesName)},
	}
	err := eachNote(ctx, s, req, func(last sample.Sample) error {
		l.first, l.last = int64(last.Value), last.Time
		return nil
	})
	if err != nil || l.last == 0 {
		return err
	}
	req.Latest, req.Range = false, sample.Range{Min: l.first, Max: math.MaxInt64}
	return eachNote(ctx, s, req, func(stored sample.Sample) error {
		var n note
		if err := json.Unmarshal(stored.Blob, &n); err != nil {
			return fmt.Errorf("the note of %s at %d: %w", seriesName, stored.Time, err)
		}
		if n.Version != formatVersion {
			return fmt.Errorf("the note of %s at %d has version %d, which this release cannot read", seriesName, stored.Time, n.Version)
		}
		for _, r := range n.Records {
			l.bytes += r.bytes()
			visit(r)
		}
		return nil
	})
}

func eachNote(ctx context.Context, s regions.Share, req tsdb.Request, visit func(sample.Sample) error) error {
	selections, err := s.Select(ctx, req)
	for _, selection := range selections {
		defer selection.Close()
		for part := 0; part < selection.Parts() && err == nil; part++ {
			err = selection.Scan(ctx, part, func(series *tsdb.Series) (err error) {
				if selection.Index().Labels(series.ID).Len() > 1 {
					return nil // a user's series of the same name
				}
				for i := 0; i < series.Len() && err == nil; i++ {
					err = visit(series.At(i))
				}
				return err
			})
		}
	}
	return err
}

// restart is append for records that take the place of all before.
func (l *log) restart(ctx context.Context, table *regions.Table, now int64, records []record) error {
	l.first, l.bytes = 0, 0
	return l.append(ctx, table, now, records)
}

// append writes all its notes in one entry of one batch, so none is stored without the others.
func (l *log) append(ctx context.Context, table *regions.Table, now int64, records []record) error {
	var notes []sample.Sample
	for list := range slices.Chunk(records, recordsPerNote) {
		blob, err := json.Marshal(note{formatVersion, list})
		if err != nil {
			return err
		}
		if l.last = max(now, l.last+1); l.first == 0 {
			l.first = l.last
		}
		notes = append(notes, sample.Sample{Time: l.last, Kind: sample.Bytes, Value: float64(l.first), Blob: blob})
	}
	for _, r := range records {
		l.bytes += r.bytes()
	}
	var batch regions.Batch
	batch.Add(sample.Notes, labelset.AppendLabel(nil, model.MetricNameLabel, seriesName), notes...)
	written, err := table.Write(ctx, &batch)
	if err == nil && written.Cause != nil {
		return fmt.Errorf("%w: %w", ErrRefused, written.Cause)
	}
	return err
}
