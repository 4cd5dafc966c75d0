package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/record"
)

// HoldsBackup reports whether the directory is a backup, finished or not.
func (d Dir) HoldsBackup() bool {
	return d.exists(d.path(manifestName)) && !d.exists(d.path(catalogName))
}

// Check verifies a backup as regions.Check does a data directory. It only reads,
// so it takes no lock, and fails if a backup finishes meanwhile.
func Check(ctx context.Context, d Dir, progress func(done, total int64)) (*regions.Report, error) {
	m, err := readManifest(ctx, d)
	if errors.Is(err, record.ErrDamaged) {
		return &regions.Report{Findings: []regions.Finding{{File: d.path(manifestName), Problem: err.Error(), Lost: "the whole backup", Fatal: true}}}, nil
	} else if err != nil {
		return nil, err
	}
	report, err := regions.CheckManifest(ctx, m, regions.CheckOptions{FS: d.FS, Dir: d.Path, Progress: progress})
	if err != nil {
		return nil, err
	}
	if now, err := readManifest(ctx, d); err != nil {
		return nil, err
	} else if now.ID != m.ID {
		return nil, fmt.Errorf("the backup in %s was replaced during the check; check it again", d)
	}
	return report, nil
}
