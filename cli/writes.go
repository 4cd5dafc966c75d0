package cli

import "github.com/halitedb/halite/server"

type writeFlags struct{}

func (*writeFlags) apply(*server.Options) error { return nil }
