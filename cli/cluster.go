package cli

import "github.com/halitedb/halite/server"

type clusterCommands struct{}

type clusterFlags struct{}

func (*clusterFlags) apply(*server.Options) error { return nil }
