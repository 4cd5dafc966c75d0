package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const watchInterval = time.Second

// A watched value is made from some files, and made again when they change. A nil one has no value.
type watched[T any] struct {
	files   []namedFile
	name    string // their paths
	parse   func(texts [][]byte, previous *T) (*T, error)
	current atomic.Pointer[T]

	seen, tried fingerprint // by the last look, and by the last load
}

// A namedFile is a path, and the flag that gave it.
type namedFile struct{ flag, path string }

type fingerprint [sha256.Size]byte

// watch loads the files, and has r keep the value up to date.
func watch[T any](r *reloader, parse func([][]byte, *T) (*T, error), files ...namedFile) (*watched[T], error) {
	var paths []string
	for _, f := range files {
		paths = append(paths, f.path)
	}
	w := &watched[T]{files: files, name: strings.Join(paths, ", "), parse: parse}
	r.add(source{name: w.name, load: w.load, hasChanged: w.hasSettledOnChange})
	return w, w.load()
}

func (w *watched[T]) get() *T {
	if w == nil {
		return nil
	}
	return w.current.Load()
}

func (w *watched[T]) read() (texts [][]byte, _ fingerprint, err error) {
	hash := sha256.New()
	for _, f := range w.files {
		text, readErr := os.ReadFile(f.path)
		if readErr != nil { // the path may be the secret itself, given by mistake
			readErr = fmt.Errorf("%s: %w", f.flag, errors.Unwrap(readErr))
		}
		texts, err = append(texts, bytes.TrimPrefix(text, []byte("\ufeff"))), errors.Join(err, readErr)
		fmt.Fprintln(hash, len(text), readErr)
		hash.Write(text)
	}
	return texts, fingerprint(hash.Sum(nil)), err
}

func (w *watched[T]) load() error {
	texts, now, err := w.read()
	if w.tried = now; err != nil {
		return err
	}
	value, err := w.parse(texts, w.get())
	if err != nil {
		return fmt.Errorf("%s: %w", w.name, err)
	}
	w.current.Store(value)
	return nil
}

// hasSettledOnChange wants the same contents at two looks in a row, so as not
// to take a file that is half written, or a new certificate with the old key.
func (w *watched[T]) hasSettledOnChange() bool {
	before := w.seen
	_, w.seen, _ = w.read()
	return w.seen == before && w.seen != w.tried
}

// A source is settings that can be loaded again. If that fails, the old ones stay.
type source struct {
	name       string
	load       func() error
	hasChanged func() bool // nil if it is loaded only on request
	failed     bool
}

// A reloader loads sources, one at a time.
type reloader struct {
	logger *slog.Logger
	// enforce, if set, is called under the lock after each look at the files.
	enforce func()

	mu struct {
		sync.Mutex
		sources []*source
		loaded  time.Time // when a source last was
	}
}

func newReloader(logger *slog.Logger, registerer prometheus.Registerer) *reloader {
	r := &reloader{logger: logger}
	r.mu.loaded = time.Now()
	promauto.With(registerer).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "halite_last_reload_successful", Help: "0 while a file that was changed cannot be loaded, and its old settings stay in force.",
	}, func() float64 {
		if _, ok := r.last(); ok {
			return 1
		}
		return 0
	})
	return r
}

// last returns when a source was last loaded, and whether the latest try of each succeeded.
func (r *reloader) last() (at time.Time, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.mu.loaded, !slices.ContainsFunc(r.mu.sources, func(s *source) bool { return s.failed })
}

func (r *reloader) add(s source) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mu.sources = append(r.mu.sources, &s)
}

func (r *reloader) reload(isDue func(*source) bool) (failures error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.mu.sources {
		if !isDue(s) {
			continue
		}
		err := s.load()
		if s.failed = err != nil; s.failed {
			r.logger.Error("could not reload: the old settings stay", "err", err)
			failures = errors.Join(failures, err)
		} else {
			r.mu.loaded = time.Now()
			r.logger.Info("reloaded", "what", s.name)
		}
	}
	if r.enforce != nil {
		r.enforce()
	}
	return failures
}

// follow loads the files that change, until ctx ends.
func (r *reloader) follow(ctx context.Context) {
	for tick := time.Tick(watchInterval); ; {
		select {
		case <-tick:
			_ = r.reload(func(s *source) bool { return s.hasChanged != nil && s.hasChanged() }) // logged
		case <-ctx.Done():
			return
		}
	}
}

// Reload reads certificates, principals and rules from their files again.
// What cannot be loaded stays as it was, and is logged as well as returned.
func (s *Server) Reload() error { return s.reloader.reload(func(*source) bool { return true }) }
