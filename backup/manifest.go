package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/record"
)

const (
	manifestName = "manifest"
	format       = 1
)

// A manifestFile is the root of a backup.
type manifestFile struct {
	Format int `json:"format"`
	// Snapshot is a regions.Manifest. It is absent until the first backup has finished.
	Snapshot json.RawMessage `json:"snapshot,omitempty"`
}

var errUnfinished = errors.New("the first backup has not finished; run `halite backup` again")

// ParseManifest decodes a manifest's JSON. It refuses fields that this release
// does not know, since copying the rest would silently drop them.
func ParseManifest(text []byte) (*regions.Manifest, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	m := new(regions.Manifest)
	if err := decoder.Decode(m); err != nil {
		return nil, fmt.Errorf("the snapshot is not one that this release of halite can read: %w", err)
	}
	for _, c := range m.Records {
		if c == nil {
			return nil, errors.New("the snapshot has an empty record")
		}
		if err := c.Check(); err != nil {
			return nil, fmt.Errorf("the snapshot's record of region %d is wrong: %w", c.Region, err)
		}
	}
	if len(m.Records) == 0 {
		return nil, errors.New("the snapshot has no regions")
	}
	return m, nil
}

func readManifest(ctx context.Context, a Archive) (*regions.Manifest, error) {
	var file manifestFile
	err := readRecord(ctx, a, manifestName, &file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s holds no backup: %w", a, err)
	case err != nil:
		return nil, fmt.Errorf("the manifest in %s: %w", a, err)
	case file.Format != format:
		return nil, fmt.Errorf("the backup in %s has format %d, but this release reads format %d", a, file.Format, format)
	case file.Snapshot == nil:
		return nil, fmt.Errorf("%s: %w", a, errUnfinished)
	}
	return ParseManifest(file.Snapshot)
}

// writeManifest stores m, or with nil the mark of an unfinished backup.
func writeManifest(ctx context.Context, a Archive, m *regions.Manifest) (err error) {
	file := manifestFile{Format: format}
	if m != nil {
		if file.Snapshot, err = json.Marshal(m); err != nil {
			return err
		}
	}
	return writeRecord(ctx, a, manifestName, file)
}

func readRecord(ctx context.Context, a Archive, name string, v any) error {
	f, err := a.Open(ctx, name)
	if err != nil {
		return err
	}
	file, err := io.ReadAll(f)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	return record.Decode(file, v)
}

func writeRecord(ctx context.Context, a Archive, name string, v any) error {
	file, err := record.Encode(v)
	if err != nil {
		return err
	}
	return a.Put(ctx, name, bytes.NewReader(file))
}
