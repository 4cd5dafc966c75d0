package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/regions"
)

type checkCommand struct {
	Dir     location  `arg:"" optional:"" help:"A data directory that no server is using, a store in s3://NAME/PREFIX, or a backup (default: that of --data-dir)."`
	DataDir directory `env:"HALITE_DATA_DIR" default:"halite-data" placeholder:"DIR" help:"The data directory, as for serve (default: ${default})."`
	archiveFlags
	SetAside bool `help:"Give up what is damaged, so that a server can use all the rest. The files are kept in the folder \"damaged\"."`
}

func (*checkCommand) Help() string {
	return `Every file is read, and nothing is changed without --set-aside. The exit status is 1 if damage remains.`
}

func (c *checkCommand) Run(ctx context.Context, console console) error {
	keepFilesPrivate()
	if c.Dir == "" {
		c.Dir = location(c.DataDir)
	}
	dir, err := c.archive(c.Dir)
	if err != nil {
		return err
	}
	isBackup := backup.HoldsBackup(ctx, dir)
	if isBackup && c.SetAside {
		return errors.New("--set-aside is for a data directory. " + backupAdvice)
	}
	var report *regions.Report
	progress := newProgress(console.err, "Checking")
	if isBackup {
		report, err = backup.Check(ctx, dir, progress.update)
	} else {
		opts := dir.CheckOptions()
		opts.SetAside, opts.Progress = c.SetAside, progress.update
		report, err = regions.Check(ctx, opts)
	}
	progress.end()
	// Even after an error, since part of what was found may have been set aside.
	if report != nil && len(report.Findings) > 0 {
		err = errors.Join(err, writeTables(console.out, findingGrids(report.Findings)...))
		fmt.Fprintln(console.out)
	}
	if err != nil {
		return explainInterruption(ctx, err)
	}
	return conclude(console, report, isBackup, c.Dir.isBucket())
}

const backupAdvice = `"halite backup --verify" mends a backup from its server, and "halite restore --allow-damage" brings back what is left of one`

func findingGrids(findings []regions.Finding) (grids []grid) {
	for _, f := range findings {
		var g grid
		switch {
		case f.Region != 0:
			g.add("Where", fmt.Sprintf("table %s, region %d", f.Table, f.Region))
		case f.Table != "":
			g.add("Where", "table "+f.Table)
		}
		if f.File != "" {
			g.add("File", f.File)
		}
		g.add("Damage", f.Problem)
		g.add("Lost", f.Lost)
		grids = append(grids, g)
	}
	return grids
}

func conclude(console console, r *regions.Report, isBackup, inBucket bool) error {
	found := "found " + counted(len(r.Findings), "problem")
	switch {
	case len(r.Findings) == 0:
		_, err := fmt.Fprintf(console.out, "No damage in %s, %s, %s (%s) and %s.\n",
			counted(r.Tables, "table"), counted(r.Regions, "region"), counted(r.Runs, "run"), size(r.Bytes), counted(r.LogRecords, "WAL record"))
		return err
	case r.SetAside != "":
		_, err := fmt.Fprintf(console.out, "What is lost has been given up, and a server can use the rest. The old files are in %s.\n", printable(r.SetAside))
		return err
	case inBucket && !isBackup:
		return errors.New(found + ". Nothing was changed; copy the runs back from a backup, or restore one to another prefix")
	case slices.ContainsFunc(r.Findings, func(f regions.Finding) bool { return f.Fatal }):
		if isBackup {
			return errors.New(found + `. The backup cannot be restored; "halite backup --replace" writes a new one`)
		}
		return errors.New(found + ", which cannot be set aside. Nothing was changed; restore a backup into a new directory")
	case isBackup:
		return errors.New(found + ". " + backupAdvice)
	}
	return errors.New(found + `. Nothing was changed; restore a backup, or give up what is lost with "halite check --set-aside"`)
}
