package cli

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const journalInterval = time.Second

// A journal remembers how far an import has come, until it ends. It only ever
// saves work: if it is lost or damaged, the import starts over, which is safe.
// So no failure to keep it stops an import. A nil journal remembers nothing.
type journal struct {
	Version int
	Files   map[string]*fileMark // by position and path
	Live    *liveMark

	path  string
	saved time.Time
	err   error // of the last save
}

// openJournal returns the journal of the import that has these settings.
func (im *importer) openJournal(settings ...any) *journal {
	const version = 1
	identity, _ := json.Marshal([]any{im.URL, im.Table, im.Labels, settings}) // plain data always can be
	dir, err := os.UserCacheDir()
	if err != nil {
		return &journal{Files: map[string]*fileMark{}, err: err}
	}
	j := &journal{path: filepath.Join(dir, "halite", fmt.Sprintf("import-%.16x.json", sha256.Sum256(identity))), saved: time.Now()}
	text, err := os.ReadFile(j.path)
	if im.Restart || err != nil || json.Unmarshal(text, j) != nil || j.Version != version || j.Files == nil {
		j.Version, j.Files, j.Live = version, map[string]*fileMark{}, nil
	}
	return j
}

// note saves the journal, unless it has just been saved.
func (j *journal) note() {
	if time.Since(j.saved) >= journalInterval {
		j.save()
	}
}

func (j *journal) save() {
	if j.saved = time.Now(); j.path == "" {
		return
	}
	text, err := json.Marshal(j) // which fails for a file that was last changed after the year 9999
	j.err = errors.Join(err, os.MkdirAll(filepath.Dir(j.path), 0o700), os.WriteFile(j.path, text, 0o600))
}

// keep saves the journal of an import that has failed, and adds to the cause what the user can do.
func (j *journal) keep(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		cause = errors.New("interrupted")
	}
	if j == nil {
		return cause
	}
	if j.save(); j.err != nil {
		return fmt.Errorf("%w\nRun the command again. It will start over, as its progress could not be saved: %w", cause, j.err)
	}
	return fmt.Errorf("%w\nRun the command again to go on", cause)
}

func (j *journal) remove() {
	if j != nil && j.path != "" {
		_ = os.Remove(j.path) // a short import has saved none
	}
}
