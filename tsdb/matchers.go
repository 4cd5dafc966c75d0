package tsdb

import (
	"encoding/json"
	"fmt"

	"github.com/prometheus/prometheus/model/labels"
)

// Matchers are a selector's matchers, in a form that can travel between servers.
type Matchers []*labels.Matcher

type matcherText struct {
	Type        labels.MatchType
	Name, Value []byte // not strings, of which JSON would repair the UTF-8
}

// MarshalBinary implements encoding.BinaryMarshaler.
func (ms Matchers) MarshalBinary() ([]byte, error) {
	texts := make([]matcherText, len(ms))
	for i, m := range ms {
		texts[i] = matcherText{m.Type, []byte(m.Name), []byte(m.Value)}
	}
	return json.Marshal(texts)
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler. It compiles the regular expressions.
func (ms *Matchers) UnmarshalBinary(data []byte) (err error) {
	var texts []matcherText
	err = json.Unmarshal(data, &texts)
	*ms = make(Matchers, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		if kind := texts[i].Type; kind < labels.MatchEqual || kind > labels.MatchNotRegexp {
			return fmt.Errorf("a matcher has the unknown type %d", kind)
		}
		(*ms)[i], err = labels.NewMatcher(texts[i].Type, string(texts[i].Name), string(texts[i].Value))
	}
	return err
}
