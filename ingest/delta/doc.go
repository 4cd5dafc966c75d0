// Package delta turns increments into the running totals that PromQL expects.
//
// The stored series is the only state: a total is the sample before it plus its
// delta. So nothing more is logged, and whatever survives a crash or moves to
// another server is consistent by itself. For a delta at time t:
//
//	the total does not step at t      it is added there, and to all later totals
//	the total steps by as much at t   it was counted before: this is a resend
//	the total steps by another amount it is refused
//
// The work is done where the series' region is. A request claims its series
// until its write has ended, and a series' new totals go into one WAL record.
// The newest total of each series is cached, and forgotten when a write fails.
// A resend writes its totals again, since the first try may not have been synced.
package delta
