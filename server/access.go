package server

import (
	"fmt"
	"strings"

	"github.com/halitedb/halite/server/auth"
)

// An access is the right that a route or a gRPC method asks of its caller.
type access int

const (
	public   access = iota // health checks and the UI's files, which tell nothing and change nothing
	signedIn               // any accepted caller; the reply holds nothing of a table that is not theirs
	monitor                // figures about the whole server

	// On the table that the call is addressed to:
	read
	write
	administer

	administerNamed // on the table that the path gives as {name}
	operate         // whatever shows or changes the whole server
	peer            // calls between servers
)

func (a access) isGranted(who *auth.Principal, table string) bool {
	switch a {
	case public, signedIn:
		return true
	case monitor:
		return who.Is(auth.Monitor)
	case read:
		return who.MayRead(table)
	case write:
		return who.MayWrite(table)
	case administer, administerNamed:
		return who.MayAdminister(table)
	case operate:
		return who.Is(auth.Operator)
	case peer:
		return who.Is(auth.Peer)
	}
	return false
}

func (a access) isAudited() bool { return a == administer || a == administerNamed || a == operate }

// describe completes "NAME may not".
func (a access) describe(table string) string {
	switch a {
	case read:
		return fmt.Sprintf("read table %.64q", table)
	case write:
		return fmt.Sprintf("write to table %.64q", table)
	case administer, administerNamed:
		return fmt.Sprintf("administer table %.64q", table)
	}
	role := map[access]auth.Role{monitor: auth.Monitor, operate: auth.Operator, peer: auth.Peer}[a]
	return fmt.Sprintf("make this call, which is about the whole server and needs the role %s", role)
}

// adminAccess returns what a route under /api/v1/admin needs. Only those
// listed here stay within one table; any other is for the server's operators.
func adminAccess(pattern string) access {
	switch strings.Replace(pattern, " /api/v1/admin/", " ", 1) {
	case "POST tsdb/delete_series", "PUT tsdb/delete_series", "GET regions":
		return administer
	case "GET tables/{name}", "PATCH tables/{name}":
		return administerNamed
	}
	return operate
}
