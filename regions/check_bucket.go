package regions

import (
	"context"
	"errors"
	"io/fs"
	"math"

	"github.com/halitedb/halite/bucket"
	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/wal"
)

// checkBucket is Check for a store in a bucket. It only reads, so servers may be running.
func (in *inspection) checkBucket(ctx context.Context) (*Report, error) {
	if in.SetAside {
		return nil, errors.New("damage in a bucket cannot be set aside; restore a backup to another prefix")
	}
	m, err := ReadManifest(ctx, in.Bucket)
	if errors.Is(err, fs.ErrNotExist) {
		if found, listErr := in.Bucket.List(ctx, record.Folder); listErr != nil || len(found) == 0 {
			return nil, errors.Join(listErr, errorOf(ErrInvalid, "%s holds neither a store nor a backup", in.Bucket))
		}
	}
	if errors.Is(err, record.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		in.find(Finding{Problem: err.Error(), Lost: "all that the record names", Fatal: true})
		return &in.report, nil
	} else if err != nil {
		return nil, err
	}
	return in.checkManifest(ctx, m)
}

// checkTails replays the unflushed writes of each region.
func (in *inspection) checkTails(ctx context.Context) error {
	logs := map[string]*wal.Reader{}
	for r := range in.readable {
		for _, tail := range r.record.Tails() {
			var damage error
			if logs[tail.Log] == nil {
				logs[tail.Log], damage = wal.Read(ctx, in.Bucket, tail.Log)
			}
			if damage == nil {
				var records int
				records, damage = r.record.ReplayTail(ctx, logs[tail.Log], tail.Cut, func(l *tsdb.LogRecord) error { return r.checker.Replay(math.MaxUint64, l) })
				in.report.LogRecords += records
			}
			if errors.Is(damage, bucket.ErrUnavailable) {
				return damage
			} else if damage != nil {
				if err := in.findInLog(ctx, r, tail, damage); err != nil {
					return err
				}
				break
			}
		}
	}
	return nil
}

// findInLog notes damage to a tail, unless that may only be the work of a running server.
func (in *inspection) findInLog(ctx context.Context, r *inspectedRegion, tail tsdb.Tail, damage error) error {
	var now tsdb.Record
	if _, err := record.Fetch(ctx, in.Bucket, record.Folder+tsdb.RecordName(r.id), &now); err != nil {
		return err
	}
	// A running server folds objects into later ones, and deletes them.
	if now.Seq == r.record.Seq && now.SplitInto == nil && !errors.Is(damage, fs.ErrNotExist) {
		in.find(Finding{
			Table: r.table.Name, Region: r.id, File: in.path(WALDir, tail.Log),
			Problem: damage.Error(), Lost: "writes to the region since its last flush", Fatal: true,
		})
	}
	return nil
}
