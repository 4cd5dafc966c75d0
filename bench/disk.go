package main

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// A diskUsage is the bytes that a server keeps, without a peer's caches or log.
type diskUsage struct {
	total, index float64
}

// compactedSize stops the server after its fullest compaction and measures it.
func (s *server) compactedSize() (size diskUsage) {
	kept := map[string]string{victoria: "data", prometheus: "snapshots"}[s.name]
	s.settle()
	s.compact()
	s.settle()
	s.settle() // a merge may have been waiting for the disk
	s.stop(syscall.SIGTERM)
	must(filepath.WalkDir(filepath.Join(s.dataDir(), kept), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		info, err := d.Info()
		if err != nil {
			return err
		}
		size.total += float64(info.Size())
		switch {
		case s.name == halite && strings.HasPrefix(d.Name(), "region-"):
			size.index += dictionaryBytes(path)
		case s.name == victoria && strings.Contains(path, "/indexdb/"), s.name == prometheus && d.Name() == "index":
			size.index += float64(info.Size())
		}
		return nil
	}))
	return size
}

// dictionaryBytes returns the size of the label sets that one of Halite's commit records names.
func dictionaryBytes(path string) (size float64) {
	file, err := os.ReadFile(path)
	must(err)
	_, body, _ := bytes.Cut(file, []byte("\n"))
	var record struct{ Dictionary []struct{ Size float64 } }
	must(json.Unmarshal(body, &record))
	for _, segment := range record.Dictionary {
		size += segment.Size
	}
	return size
}

// sizeAdvantage reports a result for all bytes, and one for those outside the index.
func sizeAdvantage(name string, sizes map[string]diskUsage) {
	total, samples := map[string]float64{}, map[string]float64{}
	for server, size := range sizes {
		total[server], samples[server] = size.total, size.total-size.index
	}
	advantage(name, total)
	advantage(name+"_without_index", samples)
}
