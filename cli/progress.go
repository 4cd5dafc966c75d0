package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	// logInterval is how often progress is printed where no bar can be redrawn.
	logInterval  = 10 * time.Second
	unknownTotal = -1
)

// A progress shows how far a long job has come: as a bar on a terminal, and
// elsewhere as a line now and then, which suits a log.
type progress struct {
	w      io.Writer
	verb   string
	ofTime bool // the job is measured in milliseconds of history, not in bytes

	bar    *progressbar.ProgressBar
	logged time.Time
}

func newProgress(w io.Writer, verb string) *progress {
	return &progress{w: w, verb: verb, logged: time.Now()}
}

func (p *progress) update(done, total int64) {
	if p.bar == nil && total != 0 && isTerminal(p.w) {
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.w),
			progressbar.OptionSetDescription(p.verb),
			progressbar.OptionShowBytes(!p.ofTime),
			progressbar.OptionUseIECUnits(true),
			progressbar.OptionSetSpinnerChangeInterval(0),
			func(bar *progressbar.ProgressBar) {
				if !p.ofTime {
					progressbar.OptionShowCount()(bar)
				}
			},
			progressbar.OptionFullWidth(),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionClearOnFinish(),
		)
	}
	if p.bar != nil {
		_ = p.bar.Set64(done) // the job matters more than its display
	} else if time.Since(p.logged) >= logInterval && total != 0 {
		p.logged = time.Now()
		fmt.Fprintf(p.w, "%s: %s\n", p.verb, p.spell(done, total))
	}
}

func (p *progress) spell(done, total int64) string {
	switch {
	case total == unknownTotal:
		return size(done).String()
	case p.ofTime:
		return fmt.Sprintf("%d%%", 100*done/total)
	}
	return fmt.Sprintf("%s of %s (%d%%)", size(done), size(total), 100*done/total)
}

// clear makes way for a line of text. The next update draws the bar below that.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// end clears the line for whatever is printed next.
func (p *progress) end() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// terminalWidth returns the columns of w, or the usual number if that is no terminal.
func terminalWidth(w io.Writer) int {
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 100
}
