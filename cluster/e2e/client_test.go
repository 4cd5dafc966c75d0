//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rows "github.com/halitedb/halite/client"
)

func TestTheGoClientFindsOwnersAndOutlivesAFrozenOne(t *testing.T) {
	c := startCluster(t)
	_, others := c.cast()
	seed, owner := others[0], others[1]
	db, err := rows.New([]string{seed.url[len("http://"):]})
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()

	const hosts = 64
	ctx, cancel := context.WithTimeout(t.Context(), patience/2)
	defer cancel()
	rounds, began := 0, time.Now().Add(-time.Hour)
	put := func() {
		all := make([]rows.Series, hosts)
		for i := range all {
			cell := rows.Int(began.Add(time.Duration(rounds)*time.Second), int64(rounds))
			all[i] = rows.Series{Labels: rows.Labels{"__name__": "m", "host": fmt.Sprint(i)}, Cells: []rows.Cell{cell}}
		}
		require.NoError(t, db.Put(ctx, all...))
		rounds++
	}
	await(t, "a Put that goes straight to an owner", func() bool {
		put()
		text, err := send(ctx, http.MethodGet, owner.url+"/metrics", nil)
		return err == nil && strings.Contains(string(text), `method="/halite.rows.v1.Rows/Put"`)
	})

	owner.pause() // its connections stay open
	put()
	seen := 0
	for row, err := range db.Scan(ctx, rows.Scan{}) {
		require.NoError(t, err)
		seen += row.Size
	}
	require.Equal(t, hosts*rounds, seen)
}
