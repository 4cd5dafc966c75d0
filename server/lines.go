package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync"

	"github.com/halitedb/halite/regions"
)

// serveLines serves the line protocol until the listener is closed and every connection has ended.
func (m *mount) serveLines(ctx context.Context, listener net.Listener) {
	var conns sync.WaitGroup
	defer conns.Wait()
	for {
		c, err := listener.Accept()
		if err != nil {
			return
		}
		conns.Go(func() {
			if err := m.serveLinesOf(ctx, c.(*conn)); err != nil {
				sayLast(c.(*conn), fmt.Sprintf("error: %s\n", err))
			}
			_ = c.Close()
		})
	}
}

// serveLinesOf returns an error for the client to see.
func (m *mount) serveLinesOf(ctx context.Context, c *conn) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			m.opts.Logger.Error("a connection of lines panicked", "cause", cause, "stack", string(debug.Stack()))
			err = errors.New("unexpected error: the server's log has the cause")
		}
	}()
	policy := m.guard.policy.get()
	name, err := m.admitLines(ctx, c)
	if err != nil {
		return err
	}
	table, err := m.store.Table(name)
	if err != nil {
		return err
	}
	who := anyone
	if known, err := m.guard.identify(ctx, &call{certificate: c.certificate()}); err == nil {
		who = known
	}
	if err := m.guard.seat(c, who, write); err != nil {
		return err
	}
	guarded := &guardedConn{conn: c, pass: pass{m.guard, policy, func() error {
		now, err := m.admitLines(ctx, c)
		if err == nil && now != name {
			err = errors.New("the table for these lines has changed: connect again")
		}
		return err
	}}}
	if m.lines != nil {
		m.lines(ctx, guarded, table)
	}
	return guarded.refusal
}

// admitLines returns the table that a connection may write to. Lines name
// neither a table nor a caller, so the certificate or the operator must.
func (m *mount) admitLines(ctx context.Context, c *conn) (table string, err error) {
	policy := m.guard.policy.get()
	if policy != nil && c.certificate() == nil && m.opts.LinesTable != "" {
		return m.opts.LinesTable, nil
	}
	// The port has kept browsers out, which is all that the host would be checked for.
	lines := call{what: "lines", need: write, address: c.RemoteAddr().String(), certificate: c.certificate(), host: "localhost"}
	lines.table = cmp.Or(m.opts.LinesTable, regions.DefaultTable)
	if who, err := m.guard.identify(ctx, &lines); err == nil { // or else check says why
		lines.table = cmp.Or(who.LinesTable, who.OnlyWritable(), lines.table)
	}
	if _, err = m.guard.check(ctx, &lines); err != nil && c.certificate() == nil {
		err = errors.New("lines need a client certificate, or a server started with --lines-table")
	}
	return lines.table, err
}

// A guardedConn yields input only while its caller has the right.
type guardedConn struct {
	*conn
	pass    pass
	refusal error
}

func (c *guardedConn) Read(p []byte) (int, error) {
	n, err := c.conn.Read(p)
	if c.refusal = cmp.Or(c.refusal, c.pass.renew()); c.refusal != nil {
		return 0, c.refusal
	}
	return n, err
}
