package run

import (
	"bufio"
	"errors"
	"hash/crc32"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/halitedb/halite/tsdb/record"
)

const (
	blockSize = 16 << 10
	// Writing back in steps keeps a large file's fsync from stalling the WAL's.
	writeBackBytes = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A tableWriter writes one sstable. It creates the file with the first cell,
// and remembers its first error.
type tableWriter struct {
	store  *Store
	format Format
	file   File
	table  *sstable.Writer
	err    error
}

func (s *Store) newTableWriter(format Format) *tableWriter {
	return &tableWriter{store: s, format: format, file: File{ID: ID(rand.Uint64()), InMemory: format.InMemory}}
}

func (w *tableWriter) set(key, value []byte) {
	if w.table == nil && w.err == nil {
		w.err = w.create()
	}
	if w.err == nil {
		w.err = w.table.Set(key, value)
	}
}

func (w *tableWriter) create() error {
	f, err := w.store.files.fs.Create(w.store.files.path(w.file.ID), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	f = vfs.NewSyncingFile(f, vfs.SyncingFileOptions{BytesPerSync: writeBackBytes})
	options := w.store.pebble.options.MakeWriterOptions(0, sstable.TableFormatPebblev7)
	options.BlockSize, options.IndexBlockSize = blockSize, 4*blockSize
	options.Compression = w.format.Compression.profile()
	options.DisableValueBlocks = true // reads seek straight to the cells that they need
	if w.format.Bloom {
		options.FilterPolicy = bloomPolicy
	}
	w.table = sstable.NewWriter(&fileWriter{f, bufio.NewWriterSize(f, 64<<10), &w.file}, options)
	return nil
}

// finish makes the file durable and acquires it.
func (w *tableWriter) finish() (File, error) {
	if w.err == nil {
		w.err, w.table = w.table.Close(), nil
	}
	if w.err == nil {
		w.err = record.SyncDir(w.store.files.fs, w.store.files.dir)
	}
	if w.err != nil {
		w.abort()
		return File{}, w.err
	}
	return w.file, w.store.Acquire(w.file)
}

func (w *tableWriter) abort() {
	if w.table != nil {
		_ = w.table.Close() // only to free it: the file goes next
		w.table = nil
	}
	if err := w.store.files.remove(w.file.ID); err != nil {
		w.store.logger.Warn("an unfinished run stays on disk until the next start", "run", w.file.ID, "err", err)
	}
}

// A fileWriter receives an sstable's bytes and notes their size and checksum.
type fileWriter struct {
	file     vfs.File
	buffered *bufio.Writer
	written  *File
}

func (w *fileWriter) Write(p []byte) error {
	w.written.Size += int64(len(p))
	w.written.CRC = crc32.Update(w.written.CRC, castagnoli, p)
	_, err := w.buffered.Write(p)
	return err
}

func (w *fileWriter) Finish() error {
	err := w.buffered.Flush()
	if err == nil {
		err = w.file.Sync()
	}
	return errors.Join(err, w.file.Close())
}

func (w *fileWriter) Abort() { _ = w.file.Close() }
