package regions

import (
	"fmt"

	"github.com/halitedb/halite/tsdb/record"
)

// checkSpace stops writes a little before the disk is full, which leaves room for
// the flush that frees the WAL.
func (s *Store) checkSpace() {
	const marginBytes, mostMarginShare = 64 << 20, 20
	usage, err := s.opts.FS.GetDiskUsage(s.opts.Dir)
	if err != nil {
		return
	}
	var trouble *error
	switch margin := min(marginBytes, usage.TotalBytes/mostMarginShare); {
	case usage.AvailBytes < margin:
		trouble = new(fmt.Errorf("the disk is full, with %d KiB free", usage.AvailBytes>>10))
	case s.records != nil && usage.AvailBytes >= margin+record.ReserveBytes: // or the reserve itself would stop writes
		if err := s.records.Reserve(); err != nil {
			s.opts.Logger.Warn("could not set aside space for commit records", "err", err)
		}
	}
	switch before := s.lowSpace.Swap(trouble); {
	case before == nil && trouble != nil:
		s.opts.Logger.Error("writes are refused until space is freed", "err", *trouble)
	case before != nil && trouble == nil:
		s.opts.Logger.Info("the disk has room again")
	}
}

// diskTrouble returns why the disk or bucket takes no writes, if it does not.
func (s *Store) diskTrouble() error {
	if cause := s.FenceCause(); cause != nil {
		return cause
	}
	if low := s.lowSpace.Load(); low != nil {
		return *low
	}
	return s.log.Stats().Failing
}
