package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/record"
)

// HoldsBackup reports whether an archive is a backup, finished or not.
func HoldsBackup(ctx context.Context, a Archive) bool {
	exists := func(name string) bool {
		f, err := a.Open(ctx, name)
		if err == nil {
			_ = f.Close()
		}
		return err == nil
	}
	return exists(manifestName) && !exists(catalogName)
}

// Check verifies a backup as regions.Check does a data directory. It only reads,
// so it takes no lock, and fails if a backup finishes meanwhile.
func Check(ctx context.Context, a Archive, progress func(done, total int64)) (*regions.Report, error) {
	m, err := readManifest(ctx, a)
	if errors.Is(err, record.ErrDamaged) {
		return &regions.Report{Findings: []regions.Finding{{File: a.String() + "/" + manifestName, Problem: err.Error(), Lost: "the whole backup", Fatal: true}}}, nil
	} else if err != nil {
		return nil, err
	}
	opts := a.CheckOptions()
	opts.Progress = progress
	report, err := regions.CheckManifest(ctx, m, opts)
	if err != nil {
		return nil, err
	}
	if now, err := readManifest(ctx, a); err != nil {
		return nil, err
	} else if now.ID != m.ID {
		return nil, fmt.Errorf("the backup in %s was replaced during the check; check it again", a)
	}
	return report, nil
}

// CheckOptions implements Archive.
func (d Dir) CheckOptions() regions.CheckOptions { return regions.CheckOptions{FS: d.FS, Dir: d.Path} }

// CheckOptions implements Archive.
func (b *Bucket) CheckOptions() regions.CheckOptions { return regions.CheckOptions{Bucket: b.bucket} }
