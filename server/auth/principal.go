package auth

import (
	"slices"
	"strings"
)

// A Role is a right on the whole server.
type Role string

// The roles, as an auth file spells them.
const (
	Monitor  Role = "monitor"  // read the server's own figures
	Operator Role = "operator" // anything, in any table, but to act as a peer
	Peer     Role = "peer"     // make the calls between servers
)

// Tables are names of tables. One that ends in * stands for all that begin so.
type Tables []string

func (t Tables) has(table string) bool {
	return slices.ContainsFunc(t, func(name string) bool {
		prefix, isPattern := strings.CutSuffix(name, "*")
		return name == table || isPattern && strings.HasPrefix(table, prefix)
	})
}

// A Principal is a caller, and what they are granted.
type Principal struct {
	Name               string
	Read, Write, Admin Tables
	Roles              []Role
	LinesTable         string // where their line protocol connections write, if set
}

// Is reports whether p has the role. An operator is a monitor too.
func (p *Principal) Is(role Role) bool {
	return slices.Contains(p.Roles, role) || role == Monitor && p.Is(Operator)
}

// MayAdminister reports whether p may delete from the table and alter it.
func (p *Principal) MayAdminister(table string) bool { return p.Admin.has(table) || p.Is(Operator) }

// MayRead reports whether p may read the table.
func (p *Principal) MayRead(table string) bool { return p.Read.has(table) || p.MayAdminister(table) }

// MayWrite reports whether p may write to the table.
func (p *Principal) MayWrite(table string) bool { return p.Write.has(table) || p.MayAdminister(table) }

// OnlyWritable returns the table that p may write to, or "" unless there is exactly one.
func (p *Principal) OnlyWritable() string {
	names := slices.Compact(slices.Concat(p.Write, p.Admin))
	if len(names) != 1 || strings.HasSuffix(names[0], "*") || p.Is(Operator) {
		return ""
	}
	return names[0]
}
