package cli

import "embed"

// The scripts only call halite back, so they do not change with its flags. The packages ship the same files.
//
//go:embed completions
var completions embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of bash, zsh and fish."`
}

func (*completionCommand) Help() string {
	return "To try it in bash: source <(halite completion bash), and likewise in zsh. In fish: halite completion fish | source."
}

func (c *completionCommand) Run(console console) error {
	script, err := completions.ReadFile("completions/halite." + c.Shell)
	if err == nil {
		_, err = console.out.Write(script)
	}
	return err
}
