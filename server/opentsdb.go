package server

func mountOpenTSDB(*mount) error { return nil }
