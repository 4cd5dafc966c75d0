package server

func mountTransfer(*mount) error { return nil }
