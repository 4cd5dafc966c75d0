package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	digestPrefix = "sha256:"
	// minSharedToken keeps a word from serving as the key to all data.
	minSharedToken = 16
)

type digest = [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

// NewToken returns a random token, and the hash by which an auth file knows it.
func NewToken() (token, hash string) {
	token = "halite_" + rand.Text()
	return token, fmt.Sprintf("%s%x", digestPrefix, digestOf(token))
}

func parseDigest(hash string) (digest, error) {
	text, hasPrefix := strings.CutPrefix(strings.ToLower(hash), digestPrefix)
	sum, err := hex.DecodeString(text)
	if !hasPrefix || err != nil || len(sum) != sha256.Size {
		return digest{}, errors.New(`a token is listed by its hash, "sha256:" and 64 hex digits: "halite token" makes both`)
	}
	return digest(sum), nil
}

// SharedTokens are what the servers of a cluster know each other by. The first
// is sent and all are accepted, so that they can be changed one server at a time.
type SharedTokens struct {
	first    string
	accepted []digest
}

// ParseSharedTokens reads one token from each line.
func ParseSharedTokens(text []byte) (*SharedTokens, error) {
	shared := new(SharedTokens)
	for line := range strings.Lines(string(text)) {
		token := strings.TrimSpace(line)
		if token == "" || token[0] == '#' {
			continue
		}
		if len(token) < minSharedToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("each line must be a token of at least %d ASCII characters, without spaces", minSharedToken)
		}
		if shared.accepted = append(shared.accepted, digestOf(token)); shared.first == "" {
			shared.first = token
		}
	}
	if shared.first == "" {
		return nil, errors.New("it holds no token")
	}
	return shared, nil
}

// Authorization returns the value of the header to send.
func (s *SharedTokens) Authorization() string { return "Bearer " + s.first }

// Accept reports whether the value of an Authorization header bears one of the tokens.
func (s *SharedTokens) Accept(authorization string) bool {
	token, isBearer := strings.CutPrefix(authorization, "Bearer ")
	return isBearer && slices.Contains(s.accepted, digestOf(token))
}
