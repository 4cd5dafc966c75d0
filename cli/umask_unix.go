//go:build unix

package cli

import "syscall"

// keepFilesPrivate makes every file that the process creates readable by its owner alone.
func keepFilesPrivate() { syscall.Umask(0o077) }
