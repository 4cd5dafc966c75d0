// Package record keeps small files that are replaced whole and atomically:
// the catalog of tables, and each region's commit record.
//
// A file is one line of header and then JSON:
//
//	halite-record <version> <CRC-32C of the JSON, 8 hex digits>
//
// In a bucket the line ends with a space and a random word. That tells a writer
// whether a write whose reply was lost is its own, and makes each version differ.
package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	version      = 1
	headerFormat = "halite-record %d %08x"
	reserveName  = "reserve.tmp"
	tempSuffix   = ".tmp"
)

// ReserveBytes is the space that Dir.Reserve sets aside.
const ReserveBytes = 1 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrUncertain marks a failed Write whose record a crash might yet bring into
// force, so whatever it names must be left on disk.
var ErrUncertain = errors.New("the record may have been stored")

// ErrDamaged marks a file that is not as it was written.
var ErrDamaged = errors.New("damaged")

// ErrNewer marks a file whose version this release does not know.
var ErrNewer = errors.New("use the release of halite that wrote it, or a later one")

// Encode returns the file that holds v.
func Encode(v any) ([]byte, error) { return encode(v, "") }

func encode(v any, headerEnd string) ([]byte, error) {
	body, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return append(fmt.Appendf(nil, headerFormat+"%s\n", version, crc32.Checksum(body, castagnoli), headerEnd), body...), nil
}

// Decode checks a file and stores its contents in v.
func Decode(file []byte, v any) error {
	header, body, _ := bytes.Cut(file, []byte("\n"))
	var fileVersion int
	var sum uint32
	// A later version may go on in any way, and must not pass for damage.
	switch fields, err := fmt.Sscanf(string(header), headerFormat, &fileVersion, &sum); {
	case fields > 0 && fileVersion != version:
		return fmt.Errorf("format version %d, but this build reads version %d: %w", fileVersion, version, ErrNewer)
	case err != nil:
		return fmt.Errorf("%w: no record header", ErrDamaged)
	}
	if sum != crc32.Checksum(body, castagnoli) {
		return fmt.Errorf("%w: checksum mismatch", ErrDamaged)
	}
	return json.Unmarshal(body, v)
}

// A Writer replaces records durably.
type Writer interface {
	Write(name string, v any) error
}

// A Dir is a directory of records. It is safe for concurrent use.
type Dir struct {
	fs   vfs.FS
	path string

	mu       sync.Mutex
	reserved bool
	// uncertain is the record that a failed Write may have replaced, with the
	// contents that callers still believe it has; nil contents mean no file.
	uncertain struct {
		name     string
		contents []byte
	}
}

// NewDir returns the records in an existing directory.
func NewDir(fs vfs.FS, path string) *Dir { return &Dir{fs: fs, path: path} }

// Read stores the contents of a record in v.
func (d *Dir) Read(name string, v any) error {
	file, err := d.contents(name)
	if err == nil {
		err = Decode(file, v)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", d.fs.PathJoin(d.path, name), err)
	}
	return nil
}

// Write replaces a record durably. After an error the old record counts: if the
// new one may have reached the disk, no other Write succeeds until it is undone.
func (d *Dir) Write(name string, v any) error {
	file, err := Encode(v)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.undo(); err != nil {
		return err
	}
	old, err := d.contents(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err = d.replace(name, file)
	if errors.Is(err, syscall.ENOSPC) && !errors.Is(err, ErrUncertain) && d.reserved && d.unreserve() == nil {
		err = d.replace(name, file)
	}
	if errors.Is(err, ErrUncertain) {
		d.uncertain.name, d.uncertain.contents = name, old
	}
	return err
}

// Reserve sets aside space, unless it has already, for a Write that meets a full
// disk. The records that free space, such as a shorter retention, need it then.
func (d *Dir) Reserve() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reserved {
		return nil
	}
	d.reserved = true // even in part, it is there to be removed
	return d.create(d.fs.PathJoin(d.path, reserveName), make([]byte, ReserveBytes))
}

// Unreserve gives the reserved space back.
func (d *Dir) Unreserve() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.unreserve()
}

func (d *Dir) unreserve() error {
	if !d.reserved {
		return nil
	}
	d.reserved = false
	return d.fs.RemoveAll(d.fs.PathJoin(d.path, reserveName))
}

func (d *Dir) undo() error {
	if d.uncertain.contents == nil {
		return nil // a new record means nothing until another one names it
	}
	if err := d.replace(d.uncertain.name, d.uncertain.contents); err != nil {
		return err
	}
	d.uncertain.contents = nil
	return nil
}

// Sweep removes leftovers of interrupted writes, and the records that keep rejects.
func (d *Dir) Sweep(keep func(name string) bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.undo(); err != nil {
		return err
	}
	names, err := d.fs.List(d.path)
	for _, name := range names {
		if name == reserveName && d.reserved {
			continue
		}
		if strings.HasSuffix(name, tempSuffix) || !keep(name) {
			err = errors.Join(err, d.fs.Remove(d.fs.PathJoin(d.path, name)))
		}
	}
	return err
}

func (d *Dir) contents(name string) ([]byte, error) {
	f, err := d.fs.Open(d.fs.PathJoin(d.path, name))
	if err != nil {
		return nil, err
	}
	b, err := io.ReadAll(f)
	return b, errors.Join(err, f.Close())
}

func (d *Dir) create(path string, contents []byte) error {
	f, err := d.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = f.Write(bytes.Clone(contents)); err == nil { // Write may scribble on its argument
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func (d *Dir) replace(name string, contents []byte) error {
	path := d.fs.PathJoin(d.path, name)
	err := d.create(path+tempSuffix, contents)
	if err != nil {
		return err
	}
	if err = d.fs.Rename(path+tempSuffix, path); err == nil {
		err = SyncDir(d.fs, d.path)
	}
	if err != nil {
		return fmt.Errorf("%w (%w)", err, ErrUncertain)
	}
	return nil
}

// SyncDir makes the names in a directory durable.
func SyncDir(fs vfs.FS, path string) error {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
