package tsdb

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/halitedb/halite/tsdb/run"
)

// Expire drops the runs that have wholly expired, and reports whether there were
// any. It needs no free space. During a compaction it does nothing.
func (r *Region) Expire(p *Policy) (bool, error) {
	if !r.compactMu.TryLock() {
		return false, nil
	}
	defer r.compactMu.Unlock()
	v := r.currentView()
	isExpired := func(info *run.Info) bool { return info.Range.Max < p.Families[info.Family].Oldest }
	if !r.expiryUncommitted && !slices.ContainsFunc(v.record.Runs, isExpired) {
		return false, nil
	}
	if err := r.usable(v); err != nil {
		return false, err
	}
	drop := change{edit: func(c *Record) { c.Runs = slices.DeleteFunc(c.Runs, isExpired) }}
	err := r.commit(context.Background(), drop)
	if errors.Is(err, syscall.ENOSPC) {
		// Make room for the record by deleting the files first. After a crash in
		// between, the next start drops the same runs again, without reading them.
		r.expiryUncommitted = true
		r.commitMu.Lock()
		err = r.install(r.currentView().record.edited(drop.edit), nil)
		r.commitMu.Unlock()
		if err == nil {
			err = r.commit(context.Background(), drop)
		}
	}
	r.expiryUncommitted = r.expiryUncommitted && err != nil
	return true, err
}
