package run

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/halitedb/halite/rowkey"
	"github.com/halitedb/halite/tsdb/sample"
)

// An ID names a run. It is random, so it is never reused and means the same in
// a backup or on another server.
type ID uint64

func (id ID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// FileName returns the name of the run's file.
func (id ID) FileName() string { return id.String() + ".sst" }

// ParseFileName undoes ID.FileName.
func ParseFileName(name string) (id ID, ok bool) {
	err := id.UnmarshalText([]byte(strings.TrimSuffix(name, ".sst")))
	return id, err == nil && id.FileName() == name
}

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*id = ID(n)
	return err
}

// File describes the bytes of a run.
type File struct {
	ID       ID     `json:"id"`
	Size     int64  `json:"size"`
	CRC      uint32 `json:"crc"` // CRC-32C of the whole file
	InMemory bool   `json:"inMemory,omitzero"`
}

// Info is what a commit record says about a run of samples.
type Info struct {
	File
	Family      sample.Family `json:"family,omitzero"`
	Span        rowkey.Span   `json:"span"` // of the region that wrote it
	Range       sample.Range  `json:"range"`
	Series      int           `json:"series"` // on the day that has most
	Samples     int64         `json:"samples"`
	Overwritten int64         `json:"overwritten,omitzero"`

	// Seq orders runs by when their samples were written.
	Seq uint64 `json:"seq"`
	// Clean is the sequence number through which tombstones have been applied.
	Clean uint64 `json:"clean"`
	// Level counts the compactions that the samples have been through.
	Level int `json:"level,omitzero"`
	// Policy is a fingerprint of the settings under which the run was written.
	Policy uint32 `json:"policy"`
	// Some samples are downsampled to the interval Thinned, and all to at least AllThinned.
	Thinned    time.Duration `json:"thinned,omitzero"`
	AllThinned time.Duration `json:"allThinned,omitzero"`
}

// Days returns the first and last day that the run has samples in.
func (i *Info) Days() (first, last rowkey.Day) {
	return rowkey.DayOf(i.Range.Min), rowkey.DayOf(i.Range.Max)
}

// Compression names a block compression.
type Compression string

// The block compressions.
const (
	NoCompression Compression = "none"
	Snappy        Compression = "snappy"
	Zstd          Compression = "zstd"
)

// IsValid reports whether c is one of the constants.
func (c Compression) IsValid() bool { return c.profile() != nil }

func (c Compression) profile() *sstable.CompressionProfile {
	switch c {
	case NoCompression:
		return sstable.NoCompression
	case Snappy:
		return sstable.SnappyCompression
	case Zstd:
		return sstable.ZstdCompression
	}
	return nil
}

// Format holds the settings that shape a run's file.
type Format struct {
	Compression Compression
	Bloom       bool
	InMemory    bool
}
