package server

func mountUI(*mount) error { return nil }
