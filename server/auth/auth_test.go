package auth

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
)

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func quickHash(t testing.TB, password string) string {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	require.NoError(t, err)
	return string(hash)
}

func parse(t testing.TB, text string, previous *Policy) *Policy {
	p, err := Parse([]byte(text), previous)
	require.NoError(t, err, text)
	return p
}

func TestIdentify(t *testing.T) {
	token, hash := NewToken()
	p := parse(t, fmt.Sprintf(`principals:
- {name: a, tokens: ["%s"], certificates: [a.example]}
- {name: b, password: "%s", certificates: ["spiffe://example/b"]}`, hash, quickHash(t, "p:w")), nil)
	check := func(header string, certificate *x509.Certificate, want string) {
		t.Helper()
		who, err := p.Identify(t.Context(), header, certificate)
		if want == "" {
			require.ErrorIs(t, err, ErrWrong)
			require.NotContains(t, err.Error(), token)
			return
		}
		require.NoError(t, err)
		require.Equal(t, want, who.Name)
	}
	check("Bearer "+token, nil, "a")
	check("bearer  "+token, nil, "a")
	check(basic("a", token), nil, "a")
	check(basic("b", "p:w"), nil, "b")
	for _, header := range []string{token, "Bearer", "Bearer " + hash, "Token " + token, "Basic " + token, basic("b", token), basic("a", ""), basic("c", token), basic("a", "p:w")} {
		check(header, nil, "")
	}
	_, err := p.Identify(t.Context(), "", nil)
	require.ErrorIs(t, err, ErrMissing)

	later, b := time.Now().Add(time.Hour), []*url.URL{{Scheme: "spiffe", Host: "example", Path: "/b"}}
	check("", &x509.Certificate{NotAfter: later, Subject: pkix.Name{CommonName: "a.example"}}, "a")
	check("", &x509.Certificate{NotAfter: later, URIs: b}, "b")
	check("Bearer "+token, &x509.Certificate{NotAfter: later, URIs: b}, "a")
	check("Bearer wrong", &x509.Certificate{NotAfter: later, URIs: b}, "")
	check("", &x509.Certificate{NotAfter: later, URIs: b, DNSNames: []string{"a.example"}}, "")
	check("", &x509.Certificate{NotAfter: later, Subject: pkix.Name{CommonName: "a"}}, "")
	check("", &x509.Certificate{URIs: b}, "")
}

func TestGrants(t *testing.T) {
	check := func(grants, want string) {
		t.Helper()
		who, got := parse(t, "principals: [{name: a, "+grants+"}]", nil).byName["a"], ""
		for i, may := range []bool{who.MayRead("team-a"), who.MayWrite("team-a"), who.MayAdminister("team-a"), who.Is(Monitor), who.Is(Operator), who.Is(Peer)} {
			if may {
				got += "rwamop"[i : i+1]
			}
		}
		require.Equal(t, want, got+" "+who.OnlyWritable())
	}
	check("read: team-a", "r ")
	check("write: team-a", "w team-a")
	check("write: team-a, admin: team-a", "rwa team-a")
	check("read: [team, Team-a, team-ab, team-b*], write: [b, c]", " ")
	check("write: team-*", "w ")
	check(`admin: "*"`, "rwa ")
	check("roles: monitor", "m ")
	check("roles: operator", "rwamo ")
	check("roles: peer", "p ")
}

func TestPasswordIsHashedOnce(t *testing.T) {
	text := "principals: [{name: a, password: '" + quickHash(t, "right") + "'}]"
	p := parse(t, text, nil)
	attempt := func(password string, want error) {
		var clients sync.WaitGroup
		errs := make([]error, 50)
		for i := range errs {
			clients.Go(func() { _, errs[i] = p.Identify(t.Context(), basic("a", password), nil) })
		}
		clients.Wait()
		for _, err := range errs {
			require.ErrorIs(t, err, want)
		}
	}
	attempt("wrong", ErrWrong)
	require.EqualValues(t, 1, p.hasher.hashes.Load())
	attempt("right", nil)
	p = parse(t, text, p)
	attempt("right", nil)
	attempt("guess", ErrWrong)
	require.EqualValues(t, 2, p.hasher.hashes.Load())

	p = parse(t, "principals: [{name: a, password: '"+quickHash(t, "changed")+"'}]", p)
	attempt("right", ErrWrong)
	attempt("changed", nil)
}

func TestGuessesWaitAndHoldUpNobodyKnown(t *testing.T) {
	p := parse(t, fmt.Sprintf("principals: [{name: a, password: '%s'}, {name: b, password: '%[1]s'}]", quickHash(t, "right")), nil)
	_, err := p.Identify(t.Context(), basic("a", "right"), nil)
	require.NoError(t, err)
	began := time.Now()
	_, err = p.Identify(t.Context(), basic("b", "guess"), nil)
	require.ErrorIs(t, err, ErrWrong)
	require.True(t, p.hasher.restUntil.After(began))

	p.hasher.restUntil = time.Now().Add(time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err = p.Identify(ctx, basic("b", "another"), nil)
	require.ErrorIs(t, err, ErrBusy)
	_, err = p.Identify(ctx, basic("a", "right"), nil)
	require.NoError(t, err)
	require.EqualValues(t, 2, p.hasher.hashes.Load())
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	_, hash := NewToken()
	clean := "principals:\n  - name: a\n    tokens: [\"" + hash + "\"]\n    write: [2026]\n    lines-table: 2026\n    roles: [monitor]\n"
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"---\n# Ours\n\n" + clean + "\n---\n",
		"Principals:\n- Name: a\n  TOKENS: " + strings.ToUpper(hash) + "\n  read:\n  write: 2026\n  lines_table: '2026'\n  roles:\n  - Monitor",
	} {
		require.Equal(t, parse(t, clean, nil).byToken, parse(t, text, nil).byToken, text)
	}
}

func TestBadFile(t *testing.T) {
	const secret = "hunter2"
	_, hash := NewToken()
	for text, mention := range map[string]string{
		"":                                     `"principals"`,
		secret:                                 `"principals"`,
		"principals: [" + secret + "]":         "line 1: a principal begins",
		"principals: []\n---\nprincipals: []":  "second YAML document",
		"name: a, password: " + secret:         "bcrypt",
		"name: a, tokens: " + secret:           "sha256:",
		"name: a, " + secret:                   "unknown key",
		"name: a, tokens: {b: " + secret + "}": "wrong shape",
		"name: a, read: b, Read: c":            "read is set twice",
		"name: a, read: *":                     "must be quoted",
		"name: a, read: '*-prod'":              "not the name of a table",
		"name: a, roles: admin":                "unknown role",
		"name: a, read: b, lines-table: b":     "may not write",
		"name: 'a:b'":                          "needs a name",
		"name: a}, {name: a":                   "two principals",
		"name: anonymous, admin: a":            "can only read",
		"name: anonymous, roles: peer":         "can only read",
		"name: a, certificates: ''":            "empty",
		"name: a, password: $2a$31$" + strings.Repeat("a", 53):               "above the limit",
		"name: a, tokens: '" + hash + "'}, {name: b, tokens: '" + hash + "'": `a token of "a"`,
	} {
		if strings.HasPrefix(text, "name") {
			text = "principals: [{" + text + "}]"
		}
		_, err := Parse([]byte(text), nil)
		require.ErrorContains(t, err, mention, text)
		require.NotContains(t, err.Error(), secret)
	}
}

func TestAdd(t *testing.T) {
	text := []byte("# Ours\nprincipals:\n  - name: a # the first\n    read: b\n")
	var tokens []string
	for _, e := range []Entry{{Name: "a"}, {Name: "a"}, {Name: "b", Admin: List{"*"}}} {
		token, hash := NewToken()
		tokens, e.Tokens = append(tokens, token), List{hash}
		var err error
		text, err = Add(text, e)
		require.NoError(t, err)
	}
	text, err := Add(text, Entry{Name: "a", Password: quickHash(t, "pw")})
	require.NoError(t, err)
	require.Regexp(t, "(?s)^# Ours.*# the first", string(text))
	p := parse(t, string(text), nil)
	for _, header := range []string{"Bearer " + tokens[0], "Bearer " + tokens[1], "Bearer " + tokens[2], basic("a", "pw")} {
		who, err := p.Identify(t.Context(), header, nil)
		require.NoError(t, err)
		require.True(t, who.MayRead("b"))
	}
	_, err = Add(text, Entry{Name: "a", Write: List{"b"}})
	require.ErrorContains(t, err, "there already")
	_, err = Add(text, Entry{Name: "c"})
	require.ErrorContains(t, err, "allowed nothing")
}

func TestSharedTokens(t *testing.T) {
	shared, err := ParseSharedTokens([]byte("# new\r\n0123456789abcdef\r\n\r\nfedcba9876543210"))
	require.NoError(t, err)
	require.Equal(t, "Bearer 0123456789abcdef", shared.Authorization())
	require.True(t, shared.Accept("Bearer fedcba9876543210"))
	require.False(t, shared.Accept("Bearer "))
	for _, text := range []string{"\n", "short", "two words that are long"} {
		_, err := ParseSharedTokens([]byte(text))
		require.Error(t, err)
	}
}

func FuzzParse(f *testing.F) {
	_, hash := NewToken()
	f.Add("principals:\n- &a {name: a, tokens: '"+hash+"', read: [b*], roles: peer}", basic("a", "b"))
	f.Fuzz(func(t *testing.T, text, header string) {
		p, err := Parse([]byte(text), nil)
		if err != nil {
			return
		}
		if who, err := p.Identify(t.Context(), header, nil); err == nil {
			require.Equal(t, Anonymous, who.Name)
		}
		_, _ = Add([]byte(text), Entry{Name: "a", Tokens: List{hash}})
	})
}

func BenchmarkIdentify(b *testing.B) {
	token, hash := NewToken()
	p := parse(b, fmt.Sprintf("principals: [{name: a, tokens: '%s', password: '%s'}]", hash, quickHash(b, "pw")), nil)
	for name, header := range map[string]string{"token": "Bearer " + token, "password": basic("a", "pw")} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := p.Identify(b.Context(), header, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
