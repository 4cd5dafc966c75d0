package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

// A configFile names a YAML mapping from flag names to values.
type configFile string

// BeforeResolve makes the file a source for the flags that neither the command line nor the environment sets.
func (configFile) BeforeResolve(ctx *kong.Context, trace *kong.Path) error {
	path := string(ctx.FlagValue(trace.Flag).(configFile))
	if path == "" || ctx.Selected() == nil || !slices.Contains(ctx.Selected().Flags, trace.Flag) {
		return nil // HALITE_CONFIG is empty, or set while another command runs
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("reading the configuration: %w", err)
	}
	flags := slices.DeleteFunc(slices.Clone(ctx.Selected().Flags), func(f *kong.Flag) bool { return f == trace.Flag })
	values, err := parseConfig(text, flags)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if slices.ContainsFunc(flag.Envs, isInEnvironment) {
			return nil, nil
		}
		return values[flag], nil
	}))
	return nil
}

func isInEnvironment(name string) bool {
	_, ok := os.LookupEnv(name)
	return ok
}

// parseConfig returns each value as the text that would follow its flag.
func parseConfig(text []byte, flags []*kong.Flag) (map[*kong.Flag]any, error) {
	entries, err := readMapping(text)
	if err != nil {
		return nil, err
	}
	values := map[*kong.Flag]any{}
	for entry := range slices.Chunk(entries, 2) {
		key, value := entry[0], entry[1]
		name := strings.ReplaceAll(strings.ToLower(key.Value), "_", "-")
		i := slices.IndexFunc(flags, func(f *kong.Flag) bool { return f.Name == name })
		if i < 0 {
			return nil, fmt.Errorf(`line %d: unknown key %q: the keys are the flags of "halite serve --help", without their leading dashes`, key.Line, key.Value)
		}
		if _, seen := values[flags[i]]; seen {
			return nil, fmt.Errorf("line %d: %s is set twice", key.Line, name)
		}
		if values[flags[i]], err = flagText(flags[i], value); err != nil {
			return nil, fmt.Errorf("line %d: %w", key.Line, err)
		}
	}
	return values, nil
}

// readMapping returns the keys and values, in turn, of a file's one mapping.
func readMapping(text []byte) (entries []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}
		switch root := document.Content[0]; {
		case root.ShortTag() == "!!null":
		case root.Kind != yaml.MappingNode:
			return nil, fmt.Errorf(`line %d: expected YAML lines such as "retention: 90d"`, root.Line)
		case entries != nil:
			return nil, fmt.Errorf("line %d: a second YAML document; keep all keys in one", root.Line)
		default:
			entries = root.Content
		}
	}
}

// flagText checks a value here, where its line is still known.
func flagText(flag *kong.Flag, value *yaml.Node) (string, error) {
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	if value.Kind != yaml.ScalarNode || value.ShortTag() == "!!null" {
		return "", fmt.Errorf("%s needs a single value", flag.Name)
	}
	// Parse marks its receiver as set, so a copy does the trial.
	trial := *flag.Value
	scanner := kong.Scan().PushTyped(value.Value, kong.FlagValueToken)
	return value.Value, trial.Parse(scanner, reflect.New(flag.Target.Type()).Elem())
}
