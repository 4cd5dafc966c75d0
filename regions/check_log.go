package regions

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/halitedb/halite/tsdb"
	"github.com/halitedb/halite/tsdb/wal"
)

// A logGap is damage to the WAL, with a hint of when it was written. Records carry
// no clock, but the newest samples of their neighbours are mostly of the moment.
type logGap struct {
	wal.Gap
	before, after string
}

// checkLog replays the WAL as Open does, but past any damage.
func (in *inspection) checkLog(ctx context.Context) error {
	floor, tables := in.logEnd, map[uint64][]*inspectedRegion{}
	for r := range in.readable {
		floor, tables[r.table.ID] = min(floor, r.record.Cut), append(tables[r.table.ID], r)
	}
	var (
		decoded tsdb.LogRecord
		gaps    []logGap
		dated   int // gaps that a record has followed
		newest  *int64
	)
	noteGap := func(g wal.Gap) {
		if gaps = append(gaps, logGap{Gap: g}); newest != nil {
			gaps[len(gaps)-1].before = formatTime(*newest)
		}
	}
	err := wal.Salvage(in.FS, in.path(WALDir), floor, func(p wal.Position, record []byte) error {
		in.report.LogRecords++
		in.logEnd = max(in.logEnd, p)
		err := decoded.Decode(record)
		for _, r := range tables[decoded.Table] {
			if err == nil && decoded.Span.Covers(r.span) {
				err = r.checker.Replay(p, &decoded)
			}
		}
		if err != nil {
			noteGap(wal.Gap{CorruptionError: &wal.CorruptionError{File: in.path(WALDir), Reason: err.Error()}, After: p - 1, Through: p})
			return nil
		}
		for newest = new(decoded.Newest()); dated < len(gaps); dated++ {
			gaps[dated].after = formatTime(*newest)
		}
		return ctx.Err()
	}, noteGap)
	for _, g := range gaps {
		in.logIsDamaged = true
		in.find(Finding{File: g.File, Problem: fmt.Sprintf("%s, at offset %d", g.Reason, g.Offset), Lost: in.describeGap(g)})
	}
	return err
}

func (in *inspection) describeGap(g logGap) string {
	var tables []string
	for r := range in.readable {
		if max(r.record.Cut, g.After) < g.Through {
			tables = append(tables, r.table.Name)
		}
	}
	if len(tables) == 0 {
		return "nothing"
	}
	lost := fmt.Sprintf("the writes in WAL records %d to %d", g.After+1, g.Through)
	if g.IsOpenEnded() {
		lost = fmt.Sprintf("the writes in WAL records from %d on", g.After+1)
	}
	lost += ", unless flushed; they may be for table " + strings.Join(slices.Compact(tables), " or ")
	if g.before != "" {
		lost += "; the write before them has samples up to " + g.before
	}
	if g.after != "" {
		lost += "; the write after them has samples up to " + g.after
	}
	return lost
}
