package cli

import "github.com/halitedb/halite/server"

type securityCommands struct{}

type securityFlags struct{}

func (*securityFlags) apply(*server.Options) error { return nil }
