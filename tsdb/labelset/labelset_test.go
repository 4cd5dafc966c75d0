package labelset

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func listOf(namesAndValues ...string) (list []Label) {
	for pair := range slices.Chunk(namesAndValues, 2) {
		list = append(list, Label{[]byte(pair[0]), []byte(pair[1])})
	}
	return list
}

func TestGoldenSet(t *testing.T) {
	long := strings.Repeat("v", 200)
	set, err := Append([]byte("kept"), listOf("job", long, "empty", "", "__name__", "up", "Z", "é"))
	require.NoError(t, err)
	require.Equal(t, "kept\x01Z\x02é\x08__name__\x02up\x03job\xc8\x01"+long, string(set))
}

func TestSetAgreesWithPrometheus(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		given := rapid.MapOf(rapid.StringN(1, 3, -1), rapid.String()).Draw(t, "labels")
		var list []Label
		for _, name := range rapid.Permutation(slices.Sorted(maps.Keys(given))).Draw(t, "order") {
			list = append(list, listOf(name, given[name])...)
		}
		set, err := Append(nil, list)
		require.NoError(t, err)
		want := labels.FromMap(given)
		require.Equal(t, FromLabels(want), set)
		require.True(t, labels.Equal(want.WithoutEmpty(), set.Labels()))
		require.Equal(t, want.WithoutEmpty().String(), set.String())
	})
}

func TestInvalidLabels(t *testing.T) {
	var many []Label
	for i := range MaxLabels + 1 {
		many = append(many, listOf(strconv.Itoa(i), "v")...)
	}
	for _, c := range []struct {
		list []Label
		want string
	}{
		{listOf("a", "1", "b", "1", "a", "2"), `label "a" is repeated`},
		{listOf("a", "", "a", "2"), `label "a" is repeated`},
		{listOf("", "1"), "empty name"},
		{listOf("a", "1", "b\xff", "1"), "not valid UTF-8"},
		{listOf("a", "\xff"), `label "a" is not valid UTF-8`},
		{listOf("a", strings.Repeat("v", MaxBytes)), "limit of 262144 bytes"},
		{many, "257 labels, over the limit of 256"},
	} {
		set, err := Append([]byte("kept"), c.list)
		require.ErrorContains(t, err, c.want)
		require.Equal(t, "kept", string(set))
	}
	for _, atLimit := range [][]Label{many[1:], listOf("a", strings.Repeat("v", MaxBytes-1))} {
		_, err := Append(nil, atLimit)
		require.NoError(t, err)
	}
}

func TestHistogramSharesASalt(t *testing.T) {
	salt := FromLabels(labels.FromStrings("__name__", "m_bucket", "job", "a", "le", "1")).Salt()
	require.Equal(t, salt, FromLabels(labels.FromStrings("__name__", "m_count", "job", "a")).Salt())
	require.NotEqual(t, salt, FromLabels(labels.FromStrings("__name__", "m_count", "job", "b")).Salt())
}

func FuzzAll(f *testing.F) {
	f.Add([]byte("\x01a\x011\x01b\x7f"))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01a"))
	f.Fuzz(func(t *testing.T, b []byte) {
		var again Set
		for name, value := range Set(b).All() {
			require.NotEmpty(t, value)
			again = AppendLabel(again, name, value)
		}
		require.LessOrEqual(t, len(again), len(b))
	})
}
