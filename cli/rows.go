package cli

type rowCommands struct{}
