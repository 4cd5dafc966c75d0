package server

func mountRows(*mount) error { return nil }
