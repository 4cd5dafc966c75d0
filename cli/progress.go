package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// logInterval is how often progress is printed where no bar can be redrawn.
const logInterval = 10 * time.Second

// A progress shows how far a long job has come: as a bar on a terminal, and
// elsewhere as a line now and then, which suits a log.
type progress struct {
	w    io.Writer
	verb string

	bar    *progressbar.ProgressBar
	logged time.Time
}

func newProgress(w io.Writer, verb string) *progress {
	return &progress{w: w, verb: verb, logged: time.Now()}
}

func (p *progress) update(done, total int64) {
	if f, ok := p.w.(*os.File); p.bar == nil && total > 0 && ok && term.IsTerminal(int(f.Fd())) {
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.w),
			progressbar.OptionSetDescription(p.verb),
			progressbar.OptionShowBytes(true),
			progressbar.OptionUseIECUnits(true),
			progressbar.OptionShowCount(),
			progressbar.OptionFullWidth(),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionClearOnFinish(),
		)
	}
	if p.bar != nil {
		_ = p.bar.Set64(done) // the job matters more than its display
	} else if time.Since(p.logged) >= logInterval && total > 0 {
		p.logged = time.Now()
		fmt.Fprintf(p.w, "%s: %s of %s (%d%%)\n", p.verb, size(done), size(total), 100*done/total)
	}
}

// end clears the line for whatever is printed next.
func (p *progress) end() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
