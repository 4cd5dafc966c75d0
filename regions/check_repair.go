package regions

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/record"
	"github.com/halitedb/halite/tsdb/wal"
)

// DamagedDir is where Check puts what it sets aside. A server never looks there.
const DamagedDir = "damaged"

// setAside makes the directory one that opens, with all that could be read.
//
// Files are first linked into DamagedDir, then the regions commit without them,
// and the WAL goes last, once no region needs it. So a crash at any point loses
// nothing more, and the next check finds the work that is left.
func (in *inspection) setAside(ctx context.Context) error {
	findings := in.report.Findings
	if len(findings) == 0 || slices.ContainsFunc(findings, func(f Finding) bool { return f.Fatal }) {
		return nil
	}
	// Nothing may be deleted on the word of a record that a power cut could take back.
	if err := record.SyncDir(in.FS, in.path(RecordsDir)); err != nil {
		return err
	}
	aside, err := in.keepEvidence()
	if err != nil {
		return err
	}
	in.env.Log = endedLog{last: in.logEnd}
	for _, r := range in.regions {
		if err := in.repair(ctx, r); err != nil {
			return err
		}
	}
	if in.logIsDamaged {
		if err := in.FS.Rename(in.path(WALDir), in.FS.PathJoin(aside, WALDir)); err != nil {
			return err
		}
		if err := errors.Join(record.SyncDir(in.FS, aside), record.SyncDir(in.FS, in.Dir)); err != nil {
			return err
		}
	}
	in.report.SetAside = aside
	return nil
}

// An endedLog is a WAL that has been read to its end, as far as a flush needs one.
type endedLog struct {
	wal.Log
	last wal.Position
}

func (l endedLog) Last() wal.Position    { return l.last }
func (endedLog) Sync(wal.Position) error { return nil }

func (in *inspection) repair(ctx context.Context, r *inspectedRegion) error {
	if r.record == nil {
		// Its part of the WAL may hold samples that were deleted since.
		return in.env.Records.Write(tsdb.RecordName(r.id), tsdb.Record{Table: r.table.ID, Region: r.id, Span: r.span, Cut: in.logEnd})
	}
	if !in.logIsDamaged && len(r.checker.Damage()) == 0 {
		return nil
	}
	schema, err := compileSchema(r.table.Schema)
	if err != nil {
		return err
	}
	// The policy of a server without flags, at the time of the last commit, so that a repair expires nothing new.
	s := &Store{env: &in.env}
	s.sizeFloors.Store(new(sizeFloors))
	var policy tsdb.Policy
	newTable(s, *r.table, schema, nil).fillPolicy(&policy, min(in.catalog.Clock, in.Now().UnixMilli()))
	return r.checker.Repair(ctx, &policy)
}

// keepEvidence links all that the repair will drop into a new directory.
func (in *inspection) keepEvidence() (aside string, err error) {
	paths, err := in.evidence()
	if err != nil {
		return "", err
	}
	for n := 1; err == nil; n++ {
		aside = in.path(DamagedDir, strconv.Itoa(n))
		_, err = in.FS.Stat(aside)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err := in.FS.MkdirAll(aside, 0o700); err != nil {
		return "", err
	}
	for _, path := range paths {
		if err := vfs.LinkOrCopy(in.FS, path, in.FS.PathJoin(aside, in.FS.PathBase(path))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return aside, errors.Join(record.SyncDir(in.FS, aside), record.SyncDir(in.FS, in.path(DamagedDir)), record.SyncDir(in.FS, in.Dir))
}

func (in *inspection) evidence() (paths []string, err error) {
	var unnamed []string
	for _, r := range in.regions {
		if r.record == nil || len(r.checker.Damage()) > 0 {
			paths = append(paths, in.path(RecordsDir, tsdb.RecordName(r.id)))
		}
		if r.record != nil {
			for _, f := range r.checker.Doomed() {
				paths = append(paths, in.path(RunsDir, f.ID.FileName()))
			}
		} else if unnamed, err = in.FS.List(in.path(RunsDir)); err != nil {
			return nil, err
		}
	}
	// The runs of a lost record are those that no other names. A server would delete them.
	named := map[string]bool{}
	for r := range in.readable {
		for _, f := range r.record.Files() {
			named[f.ID.FileName()] = true
		}
	}
	for _, name := range unnamed {
		if !named[name] {
			paths = append(paths, in.path(RunsDir, name))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
