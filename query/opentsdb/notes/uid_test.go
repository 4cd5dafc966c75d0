package notes

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions"
)

func TestTheLastUID(t *testing.T) {
	d := dictionary{uids: map[Name]UID{}, memory: &account{all: new(dictionariesBytes), limit: math.MaxInt32}}
	d.texts[TagValue] = make([]string, maxUID-1, maxUID)
	last, over := Name{TagValue, "last"}, Name{TagValue, "over"}
	require.ErrorContains(t, d.assign(t.Context(), regions.Share{}, []Name{last, over}), "all 16777215 UIDs of kind tagv are taken")
	require.Equal(t, map[Name]UID{last: 0xFFFFFF}, d.uids)
}
