package opentsdb

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/regions"
)

const (
	// MaxLineBytes limits a line with its end. It is also all that an idle connection holds.
	MaxLineBytes = 8 << 10
	burstBytes   = 512 << 10 // the most text in one batch

	// linger is how long a line waits for others to share its sync.
	linger = 20 * time.Millisecond

	// Once told to stop, a connection reads on until it has been quiet for a while,
	// within a limit, and then has some more time to store what it has read.
	stopQuiet     = 200 * time.Millisecond
	stopReadLimit = 2 * time.Second
	stopLimit     = 7 * time.Second

	firstRetry, lastRetry = 10 * time.Millisecond, time.Second
)

// A connection reads lines and stores them by turns. So a store that is slow or
// must be retried stops the reading, and TCP passes that on to the sender.
type connection struct {
	*Handler
	conn  net.Conn
	table *regions.Table
	peer  string

	stop    context.Context // ends when the connection should
	work    context.Context // ends stopLimit later
	replies replies

	own      []byte // starts with the unfinished line
	held     int    // the length of that
	skipping bool   // the unfinished line is too long, and has been refused
	isWriter bool   // it has sent a point
}

// ServeLines serves the line protocol until the peer or ctx ends it. By then all
// good lines that were read are durable, or else the loss is logged.
func (h *Handler) ServeLines(ctx context.Context, conn net.Conn, table *regions.Table) {
	tally := h.tallyOf(table)
	tally.connections.Add(1)
	tally.open.Add(1)
	defer tally.open.Add(-1)

	work, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		_ = conn.SetReadDeadline(time.Now().Add(stopQuiet))
		time.AfterFunc(stopLimit, giveUp)
	})()
	c := &connection{
		Handler: h, conn: conn, table: table, peer: conn.RemoteAddr().String(),
		stop: ctx, work: work, replies: replies{conn: conn}, own: make([]byte, MaxLineBytes),
	}
	defer c.replies.close()
	c.serve()
}

func (c *connection) serve() {
	var stopping time.Time
	for {
		if stopping.IsZero() && c.stop.Err() != nil {
			stopping = time.Now()
		}
		held := c.held
		text, loan, err := c.receive()
		isQuiet, hasEnded := len(text) == held, err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
		isLast := hasEnded || !stopping.IsZero() && (isQuiet || time.Since(stopping) > stopReadLimit)
		goOn := c.handle(text, isLast)
		if loan != nil {
			loan.Release()
		}
		if isLast && !hasEnded && !isQuiet {
			c.opts.Logger.Warn("an OpenTSDB writer was still sending at shutdown: its later lines are lost", "table", c.table.Name(), "peer", c.peer)
		}
		if isLast || !goOn {
			return
		}
		if isQuiet || c.replies.areOverdue() {
			c.replies.flush()
		}
	}
}

// receive waits for text, and then for as much more as comes within linger and
// fits. The text is in the loan, if there is one.
func (c *connection) receive() (text []byte, loan *ingest.Buffer, err error) {
	var deadline time.Time
	if c.replies.arePending() {
		deadline = time.Now().Add(linger)
	}
	// If setting a deadline fails the connection is gone, and so the read fails too.
	if _ = c.conn.SetReadDeadline(deadline); c.stop.Err() != nil {
		_ = c.conn.SetReadDeadline(time.Now().Add(stopQuiet))
	}
	room := c.own
	n, err := c.conn.Read(room[c.held:])
	n += c.held
	deadline = time.Now().Add(linger)
	_ = c.conn.SetReadDeadline(deadline)
	for err == nil {
		if n == len(room) {
			if loan != nil {
				break
			}
			if loan = c.borrow(deadline); loan == nil {
				break
			}
			room = loan.Bytes
			copy(room, c.own)
		}
		var more int
		more, err = c.conn.Read(room[n:])
		n += more
	}
	return room[:n], loan, err
}

// borrow returns room for a burst, or nil if others are using it all.
func (c *connection) borrow(deadline time.Time) *ingest.Buffer {
	ctx, cancel := context.WithDeadline(c.work, deadline)
	defer cancel()
	loan, _ := c.sink.Budget.Of(c.table).Decoding(ctx, burstBytes)
	return loan
}

// commit stores a batch, however long that takes, replies to its failures and empties it.
func (c *connection) commit(b *batch) (ok bool) {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		_, err := c.store(c.work, c.table, b, c.peer)
		if err == nil {
			break
		}
		if errors.Is(err, regions.ErrNoTable) || c.work.Err() != nil {
			c.opts.Logger.Error("OpenTSDB lines are lost", "table", c.table.Name(), "peer", c.peer, "lines", len(b.points), "err", err)
			c.replies.add("put: lines were not stored: " + err.Error())
			return false
		}
		select {
		case <-time.After(pause):
		case <-c.work.Done():
		}
	}
	for _, f := range b.failures {
		c.replies.add(replyTo(f.err))
	}
	b.reset(b.text, false)
	return true
}
