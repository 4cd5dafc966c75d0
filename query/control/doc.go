// Package control bounds the queries of one server: how many run at once, for
// how long and in how much memory. It also lists, kills, logs and explains them.
//
// A Controller starts a Query, which travels in the context. Evaluation reports
// to it with Expect, Reserve and Release, and gives up when one of them fails or
// the context ends.
//
// # Lanes
//
// The size of a query is unknown until its series are selected. So each starts
// in the lane of small queries and, when Expect shows it to be larger, trades
// its slot for one in the medium or the large lane. A query therefore waits only
// behind others of its own size. It holds at most one slot and never waits while
// holding one, so lanes cannot deadlock. A free slot goes to the table that has
// the fewest in that lane, and within a table to the query that came first. A full
// lane has a few spare slots, for tables that have none.
//
// A table that limits its concurrency has a lane of its own, before the others.
//
// # Memory
//
// A query over its own limit fails. One that finds the total used up waits a
// little for replies that are being sent. If that is not enough, one is stopped:
// the youngest of a table that holds over twice what the asker's does; or else the
// youngest of several big queries, so that the oldest can finish; or else the asker.
//
// # CPU
//
// A query that has overrun its table's ration rests in Pace, and keeps its slot and
// memory meanwhile. A new one rests before it takes a slot.
//
// Lock order: Query.moving, then Controller.mu, a lane's mutex or Query.report.
package control
