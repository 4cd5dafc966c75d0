package server

import "github.com/halitedb/halite/regions"

// ClusterOptions say where a server keeps its data, if not on its own disk.
type ClusterOptions struct{}

// openStore opens the store, and returns the function that closes it.
func (s *Server) openStore(opts regions.Options) (*regions.Store, func() error, error) {
	store, err := regions.Open(opts)
	if err != nil {
		return nil, nil, err
	}
	return store, store.Close, nil
}

func mountCluster(*mount) error { return nil }
