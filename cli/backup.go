package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize/english"

	"github.com/halitedb/halite/backup"
	"github.com/halitedb/halite/bucket/s3"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
	"github.com/halitedb/halite/tsdb/run"
)

// A directory is a path on this machine.
type directory string

func (d *directory) UnmarshalText(text []byte) error {
	if *d = directory(text); *d == "" || strings.Contains(string(*d), "://") {
		return fmt.Errorf("%q is not the path of a directory", text)
	}
	return nil
}

// A location is a directory, or a prefix in a bucket.
type location string

func (l *location) UnmarshalText(text []byte) error {
	if *l = location(text); !l.isBucket() && new(directory).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not the path of a directory, nor s3://NAME/PREFIX", text)
	}
	return nil
}

func (l location) isBucket() bool { return strings.HasPrefix(string(l), s3.Scheme) }

type archiveFlags struct {
	S3Endpoint string `name:"s3-endpoint" env:"HALITE_S3_ENDPOINT" placeholder:"URL" help:"The S3 server of an s3:// address, if it is not Amazon's."`
}

func (f archiveFlags) archive(l location) (backup.Archive, error) {
	if !l.isBucket() {
		return backup.Dir{FS: vfs.Default, Path: string(l)}, nil
	}
	b, err := s3.Open(string(l), f.S3Endpoint)
	if err != nil {
		return nil, err
	}
	return backup.InBucket(b), nil
}

type backupCommand struct {
	Dest location `arg:"" help:"A directory or s3://NAME/PREFIX that is new, empty, or holds an earlier backup of this server."`
	serverFlags
	archiveFlags
	Verify  bool `help:"Also read the runs that the backup has already, and copy the damaged ones again."`
	Replace bool `help:"Overwrite the backup of another server, or one whose manifest is damaged."`
}

func (*backupCommand) Help() string {
	return `The backup has all tables, and every write acknowledged before the command started. It takes the place of the one in DEST, ` +
		`which stays whole until then. Only what DEST lacks is copied, so an interrupted backup goes on when it is run again.`
}

func (c *backupCommand) Run(ctx context.Context, console console) error {
	keepFilesPrivate()
	dest, err := c.archive(c.Dest)
	if err != nil {
		return err
	}
	held, err := c.open(ctx, call{method: http.MethodPost, path: "admin/snapshots"})
	if err != nil {
		return explainInterruption(ctx, err)
	}
	defer held.Close()
	var envelope reply.Envelope[json.RawMessage]
	if err := json.NewDecoder(held).Decode(&envelope); err != nil {
		return explainInterruption(ctx, fmt.Errorf("reading the snapshot: %w", err))
	}
	manifest, err := backup.ParseManifest(envelope.Data)
	if err != nil {
		return err
	}

	progress := newProgress(console.err, "Backing up")
	opts := backup.Options{Progress: progress.update, Verify: c.Verify, Replace: c.Replace}
	result, err := backup.Take(ctx, remoteSnapshot{c.serverFlags, manifest}, dest, opts)
	progress.end()
	if errors.Is(err, run.ErrMismatch) {
		return fmt.Errorf("%w\nNo new backup was made. Stop the server and run \"halite check\" on its data directory or bucket", err)
	} else if err != nil {
		return explainInterruption(ctx, err)
	}
	return printTransfer(console.out, "Backed up", c.Dest, result)
}

// A remoteSnapshot is a backup.Source on a server, which holds it for another request.
type remoteSnapshot struct {
	server   serverFlags
	manifest *regions.Manifest
}

func (s remoteSnapshot) Manifest() *regions.Manifest { return s.manifest }

func (s remoteSnapshot) OpenRun(ctx context.Context, id run.ID) (io.ReadCloser, error) {
	return s.server.open(ctx, call{method: http.MethodGet, path: fmt.Sprintf("admin/snapshots/%s/runs/%s", s.manifest.ID, id)})
}

type restoreCommand struct {
	Source  location  `arg:"" help:"The directory or s3://NAME/PREFIX of a backup."`
	DataDir directory `env:"HALITE_DATA_DIR" default:"halite-data" placeholder:"DIR" help:"The data directory to fill, which must be new or empty (default: ${default})."`
	Bucket  string    `env:"HALITE_BUCKET" placeholder:"s3://NAME/PREFIX" help:"Fill this empty prefix instead, for a server or cluster that is started with the same --bucket."`
	archiveFlags
	AllowDamage bool `help:"Restore a backup that has damaged or missing runs, for \"halite check --set-aside\" to deal with."`
}

func (*restoreCommand) Help() string {
	return `No server is needed. An interrupted restore goes on when it is run again, and until it ends no server starts on the directory or prefix.`
}

func (c *restoreCommand) Run(ctx context.Context, console console) error {
	keepFilesPrivate()
	target := location(cmp.Or(c.Bucket, string(c.DataDir)))
	switch {
	case c.Bucket != "" && !target.isBucket():
		return errors.New("--bucket must be s3://NAME/PREFIX")
	case c.Bucket != "" && c.AllowDamage:
		return errors.New("damage can be set aside only in a data directory: restore there, and back that up again")
	}
	source, sourceErr := c.archive(c.Source)
	dest, destErr := c.archive(target)
	if err := cmp.Or(sourceErr, destErr); err != nil {
		return err
	}
	progress := newProgress(console.err, "Restoring")
	result, err := backup.Restore(ctx, source, dest, backup.Options{Progress: progress.update, AllowDamage: c.AllowDamage})
	progress.end()
	if errors.Is(err, run.ErrMismatch) {
		return fmt.Errorf("%w\nThe backup is damaged, and the restore is unfinished. With --allow-damage it brings back the rest", err)
	} else if err != nil {
		return explainInterruption(ctx, err)
	}
	if err := printTransfer(console.out, "Restored", target, result); err != nil || result.Damaged == 0 {
		return err
	}
	fmt.Fprintf(console.err, "Damaged or missing: %s. Run \"halite check --set-aside\" on the data directory before starting a server.\n", counted(result.Damaged, "run"))
	return nil
}

func explainInterruption(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("interrupted; run the command again to go on")
	}
	return err
}

func printTransfer(w io.Writer, verb string, to location, r backup.Result) error {
	_, err := fmt.Fprintf(w, "%s %s as of %s to %s: %s in %s, of which %s in %s had to be copied.\n",
		verb, counted(r.Tables, "table"), r.Taken.Format(time.RFC3339), printable(string(to)),
		size(r.Bytes), counted(r.Runs, "run"), size(r.CopiedBytes), counted(r.Copied, "run"))
	return err
}

func counted(n int, noun string) string { return english.Plural(n, noun, "") }
