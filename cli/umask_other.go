//go:build !unix

package cli

// keepFilesPrivate does nothing where files inherit the rights of their folder.
func keepFilesPrivate() {}
