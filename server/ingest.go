package server

func mountIngest(*mount) error { return nil }
