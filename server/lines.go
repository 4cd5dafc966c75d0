package server

import (
	"context"
	"net"
	"sync"

	"github.com/halitedb/halite/regions"
)

// serveLines serves the line protocol until the listener is closed and every connection has ended.
func (m *mount) serveLines(ctx context.Context, listener net.Listener) {
	var conns sync.WaitGroup
	defer conns.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		conns.Go(func() {
			defer conn.Close()
			if table, err := m.store.Table(regions.DefaultTable); err == nil && m.lines != nil {
				m.lines(ctx, conn, table)
			}
		})
	}
}
