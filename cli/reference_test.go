package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

//go:generate go test -run ^TestReferenceIsCurrent$ . -args -write-reference
var writeReference = flag.Bool("write-reference", false, "write docs/commands.md again")

func TestReferenceIsCurrent(t *testing.T) {
	const page = "../docs/commands.md"
	want := reference(newParser(new(commands)).Model)
	if *writeReference {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
	}
	got, err := os.ReadFile(page)
	require.NoError(t, err)
	require.Equal(t, want, string(got), "%s is stale: run make generate", page)
}

const referenceHead = `# Commands and flags

<!-- Written by "make generate" from the flags in cli/. Change those, not this page. -->

Each flag of ~halite serve~ is also a variable, such as ~HALITE_DATA_DIR~, and a key of the configuration file, such as ~data-dir~.
[Configuration](configuration.md) gives their order, and how to write durations and sizes. A command exits with 1 on a failure, and
with 2 on a mistake in its flags. Its ~--help~ adds examples.

` + timeHelp + `

| Command | Does |
|---|---|
`

func reference(app *kong.Application) string {
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceHead, "~", "`"))
	leaves := app.Leaves(true)
	for _, command := range leaves {
		fmt.Fprintf(&page, "| [`%s`](#halite-%s) | %s |\n", command.Path(), strings.ReplaceAll(command.Path(), " ", "-"), prose(command.Help))
	}

	// The flags that all clients have are listed once.
	client := kong.Must(new(serverFlags), kong.NoDefaultHelp()).Model.Flags
	isShared := func(f *kong.Flag) bool {
		return slices.ContainsFunc(client, func(shared *kong.Flag) bool { return f.Name == shared.Name && f.Help == shared.Help })
	}
	page.WriteString("\n## Flags of every client\n")
	writeFlagTable(&page, nil, client, true)

	for _, command := range leaves {
		detail, _, _ := strings.Cut(strings.ReplaceAll(command.Detail, timeHelp, ""), "Examples:")
		fmt.Fprintf(&page, "\n## halite %s\n\n%s", command.Path(), prose(command.Help+" "+detail))
		own := slices.DeleteFunc(slices.Clone(command.Flags), isShared)
		if len(own) < len(command.Flags) {
			page.WriteString(" It takes the [flags of every client](#flags-of-every-client).")
		}
		page.WriteString("\n")
		writeFlagGroups(&page, command, own)
	}
	return page.String()
}

func writeFlagGroups(page *strings.Builder, command *kong.Node, flags []*kong.Flag) {
	titles, groups := []string{""}, map[string][]*kong.Flag{}
	for _, f := range flags {
		title := ""
		if f.Group != nil && (command.Group == nil || f.Group.Key != command.Group.Key) {
			title = strings.TrimSuffix(f.Group.Title, ":")
		}
		if groups[title] = append(groups[title], f); !slices.Contains(titles, title) {
			titles = append(titles, title)
		}
	}
	withVariables := command.Name != "serve" // whose variables follow one rule
	writeFlagTable(page, command.Positional, groups[""], withVariables)
	for _, title := range titles[1:] {
		fmt.Fprintf(page, "\n### %s\n", title)
		writeFlagTable(page, nil, groups[title], withVariables)
	}
}

func writeFlagTable(page *strings.Builder, arguments []*kong.Positional, flags []*kong.Flag, withVariables bool) {
	if len(arguments)+len(flags) == 0 {
		return
	}
	page.WriteString("\n| Option | Meaning |\n|---|---|\n")
	for _, argument := range arguments {
		fmt.Fprintf(page, "| `%s` | %s |\n", argument.Summary(), prose(argument.Help))
	}
	for _, f := range flags {
		usage, help := "--"+f.Name, prose(f.Help)
		if f.Short != 0 {
			usage = fmt.Sprintf("-%c, %s", f.Short, usage)
		}
		if !f.IsBool() {
			usage += " " + cmp.Or(f.PlaceHolder, "VALUE")
		}
		if withVariables && len(f.Envs) > 0 {
			help += " Also `" + f.Envs[0] + "`."
		}
		fmt.Fprintf(page, "| `%s` | %s |\n", strings.ReplaceAll(usage, "|", `\|`), help)
	}
}

var flagOrMarkup = regexp.MustCompile(`--[a-z][a-z0-9-]*|[*<|\\$]`)

// prose makes Markdown of a help text.
func prose(help string) string {
	return flagOrMarkup.ReplaceAllStringFunc(strings.Join(strings.Fields(help), " "), func(found string) string {
		if len(found) == 1 {
			return `\` + found
		}
		return "`" + found + "`"
	})
}
