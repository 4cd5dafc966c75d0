package auth

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzCredentials sends what is never a credential, as the tokens are new in each run.
func FuzzCredentials(f *testing.F) {
	token, hash := NewToken()
	policy, err := Parse([]byte("principals: [{name: ana, tokens: ["+hash+"]}]"), nil)
	require.NoError(f, err)
	shared, err := ParseSharedTokens([]byte(token))
	require.NoError(f, err)
	f.Add("Bearer halite_x")
	f.Add("basic YW5hOng=")
	f.Fuzz(func(t *testing.T, authorization string) {
		if who, err := policy.Identify(t.Context(), authorization, nil); err == nil {
			require.Equal(t, Anonymous, who.Name)
		}
		require.False(t, shared.Accept(authorization))
		if own, err := ParseSharedTokens([]byte(authorization)); err == nil {
			require.False(t, own.Accept(""))
		}
	})
}
