package wal

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzObjectName(f *testing.F) {
	f.Add(objectName("log", 7))
	f.Fuzz(func(t *testing.T, name string) {
		if log, number, ok := parseObjectName(name); ok {
			require.Equal(t, name, objectName(log, number))
		}
	})
}
