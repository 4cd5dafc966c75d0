// Package cli is the halite command: its flags, and what each subcommand does.
// Most are clients of a running server's HTTP API.
package cli

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

type commands struct {
	Serve serveCommand `cmd:"" help:"Run the server."`

	Query  queryCommand  `cmd:"" group:"Data:" help:"Evaluate a PromQL expression."`
	Delete deleteCommand `cmd:"" group:"Data:" help:"Delete the samples of the series that match a selector."`
	transferCommands
	rowCommands

	Status  statusCommand   `cmd:"" group:"Operations:" help:"Show the server's state, memory and disk."`
	Table   tableCommands   `cmd:"" group:"Operations:" help:"Manage tables."`
	Region  regionCommands  `cmd:"" group:"Operations:" help:"Manage a table's regions."`
	Queries queriesCommands `cmd:"" group:"Operations:" help:"See and stop queries."`
	Flush   flushCommand    `cmd:"" group:"Operations:" help:"Write every MemStore to runs."`
	Compact compactCommand  `cmd:"" group:"Operations:" help:"Flush and compact everything, which frees the space of deleted data."`
	Backup  backupCommand   `cmd:"" group:"Operations:" help:"Copy a running server's data to a directory, or bring such a copy up to date."`
	Restore restoreCommand  `cmd:"" group:"Operations:" help:"Fill a new data directory from a backup."`
	Check   checkCommand    `cmd:"" group:"Operations:" help:"Verify a stopped server's data directory, or a backup."`
	Clock   clockCommands   `cmd:"" group:"Operations:" help:"Tell the server about its clock."`
	clusterCommands
	securityCommands

	Version    versionCommand    `cmd:"" help:"Print the version."`
	Completion completionCommand `cmd:"" help:"Print the script that completes commands and flags in a shell."`
}

// A console is where a command prints: results to out, and all else to err.
type console struct{ out, err io.Writer }

func newParser(into *commands, options ...kong.Option) *kong.Kong {
	return kong.Must(into, append(options,
		kong.Name("halite"),
		kong.Description("Halite is a time-series database that takes Prometheus' writes and answers its queries."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 120}),
		serveDefaults(),
	)...)
}

// onlyCommand leaves out the others, if name is a command: to build all their flags doubles the time to start.
func onlyCommand(name string) kong.Option {
	var all []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[commands]()) {
		if _, isCommand := field.Tag.Lookup("cmd"); isCommand {
			all = append(all, field.Name)
		}
	}
	i := slices.IndexFunc(all, func(field string) bool { return strings.ToLower(field) == name })
	if i < 0 {
		return kong.IgnoreFields()
	}
	return kong.IgnoreFields(`^commands\.(` + strings.Join(slices.Delete(all, i, i+1), "|") + `)$`)
}

// Run runs the command in args, which lack the program's name, and returns its exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	helped := false
	parser := newParser(new(commands),
		onlyCommand(args[0]),
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(console{stdout, stderr}),
	)
	// A shell asks for completions by setting COMP_LINE.
	if kongplete.Complete(parser); helped {
		return 0
	}
	command, err := parser.Parse(args)
	switch {
	case helped:
		return 0
	case err != nil:
		fmt.Fprintf(stderr, "halite: %s\nAdd --help to see how a command is used.\n", printable(err.Error()))
		return exitUsage
	}
	if err := command.Run(); err != nil {
		fmt.Fprintf(stderr, "halite: %s\n", printable(err.Error()))
		return exitFailure
	}
	return 0
}
