package labelset

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
)

func TestCompareAgreesWithPrometheus(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	texts := []string{"a", "a\x00", "ab", "b", "é", "__name__", strings.Repeat("a", 127), strings.Repeat("a", 128)}
	random := func(base labels.Labels) labels.Labels {
		b := labels.NewBuilder(base)
		for range r.IntN(4) {
			b.Set(texts[r.IntN(len(texts))], texts[r.IntN(len(texts))])
		}
		return b.Labels()
	}
	for range 20_000 {
		base := random(random(labels.EmptyLabels()))
		a, b := random(base), random(base)
		require.Equal(t, cmp.Compare(labels.Compare(a, b), 0), FromLabels(a).Compare(FromLabels(b)), "%s, %s", a, b)
	}
}
