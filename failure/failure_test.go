package failure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClassesSurviveWrapping(t *testing.T) {
	texts := map[string]bool{}
	for c := range Class(len(classes)) {
		err := fmt.Errorf("reading: %w", c.Wrap(io.EOF))
		require.Equal(t, c, Of(err, -1))
		require.EqualError(t, err, "reading: EOF")
		require.ErrorIs(t, err, io.EOF)
		require.NoError(t, c.Wrap(nil))
		texts[c.Error()] = true
	}
	require.Len(t, texts, len(classes))
}

func TestPrecedence(t *testing.T) {
	check := func(want Class, errs ...error) {
		t.Helper()
		require.Equal(t, want, Of(errors.Join(errs...), Internal))
	}
	check(Internal, io.EOF)
	check(Timeout, context.DeadlineExceeded)
	check(Canceled, context.Canceled)
	// A sender keeps its samples only if it is told to try again.
	check(Unavailable, Invalid, Unavailable)
	check(Unavailable, context.Canceled, Unavailable)
	check(Unavailable, OverLimit, Unavailable)
	check(NotFound, Unavailable, NotFound)
}
