package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// stamp is the version that the Makefile gives the linker.
var stamp string

type versionCommand struct{}

func (versionCommand) Run(c console) error {
	_, err := fmt.Fprintf(c.out, "halite %s (%s %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

// version is the Makefile's, or else the one that the go command takes from the module or from git.
func version() string {
	module := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(stamp, module, "(devel)")
}
