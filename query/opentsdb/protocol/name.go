package protocol

import (
	"fmt"
	"strings"
	"unicode"
)

// An Alphabet is the characters that metrics, tag keys and tag values may have
// besides letters, digits and "-_./".
type Alphabet string

// Check returns an error, which calls the name what, unless the name is valid.
func (a Alphabet) Check(what string, name []byte) error {
	if len(name) == 0 {
		return fmt.Errorf("invalid %s: it is empty", what)
	}
	for _, r := range string(name) {
		isUsual := 'a' <= r && r <= 'z' || '-' <= r && r <= '9' || r == '_' // the second range is "-./" and the digits
		if !isUsual && !unicode.IsLetter(r) && !strings.ContainsRune(string(a), r) {
			return fmt.Errorf("invalid %s (%.100q): illegal character: %q", what, name, r)
		}
	}
	return nil
}
