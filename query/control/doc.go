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
// the fewest in that lane, and within a table to the query that came first.
//
// # Memory
//
// A query over its own limit fails. When all together pass the total, one is
// stopped and the others wait for its memory: the youngest of the big ones, and
// never the oldest of them, so that a crowd of big queries still makes progress.
//
// Lock order: Query.moving, then Controller.mu, a lane's mutex or Query.report.
package control
