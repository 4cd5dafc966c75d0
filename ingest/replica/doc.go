// Package replica decides whose samples to keep, among senders that scrape the
// same targets.
//
// An election divides a group's sample time, not the wall clock's, into terms:
//
//	replica a: ─────────────────┤ Until
//	                             margin │ Next
//	replica b:                          ├──────────────┤ Until
//
// A sample is kept if its time lies in a term of its replica. The last term is
// extended as its samples come, a third of the timeout ahead of them. Once that
// has not happened for the timeout, another replica may start a term at Next.
// The margin keeps two scrapes that are close in time, whose counters may have
// been read in the other order, from both being kept.
//
// What an election says of the times before Next is final. So every server can
// cache it, and asks only about a sample that lies beyond. A standby that is
// ahead of Next while the term may yet be extended is told to try again, so
// that its samples are not lost if it is elected after all.
//
// A leader whose samples jump far ahead has lost a backlog. If a standby was in
// step until then, the leader is told to try again for two timeouts, in which
// that can take over and send its own.
//
// Elections are held by the server of the table's lowest region. Each change is
// durable before it is told, as a note of {__name__="__replicas__", __unit__=GROUP}:
//
//	blob: {"version": 1, "terms": [{"replica", "from", "until"}, ...], "next", "standby"}
//
// The note's time is sample.Timeless. So each replaces the one before, and a group
// takes the same room however long it lives.
package replica
