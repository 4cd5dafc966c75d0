package opentsdb_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The index has shortcuts for many shapes of pattern, and each must agree with package regexp.
func TestFiltersAgreeWithRegexp(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	spell := func(most int, pieces ...string) (text string) {
		for range 1 + rng.IntN(most) {
			text += pieces[rng.IntN(len(pieces))]
		}
		return text
	}
	letters := []string{"a", "A", "b", ".", "é", "É"}
	d, values := start(t), []string(nil)
	var series []string
	for range 150 {
		values = append(values, spell(4, letters...))
		series = append(series, "k="+values[len(values)-1]+" 0:1")
	}
	slices.Sort(values)
	values = slices.Compact(values)
	d.put("m", append(series, "other=a 0:1")...)

	check := func(kind, pattern, expression string, matches bool) {
		var results []struct{ Tags map[string]string }
		body := fmt.Sprintf(`{"start":%d,"queries":[{"metric":"m","aggregator":"none","filters":[{"tagk":"k","type":%q,"filter":%q}]}]}`, epoch, kind, pattern)
		require.NoError(t, json.Unmarshal([]byte(d.post("/api/query", body).Is(http.StatusOK).Body), &results))
		got, re := []string{}, regexp.MustCompile(expression)
		for _, r := range results {
			got = append(got, r.Tags["k"])
		}
		require.Equal(t, slices.DeleteFunc(slices.Clone(values), func(v string) bool { return re.MatchString(v) != matches }), got, "%s(%s)", kind, pattern)
	}
	for range 200 {
		search := spell(4, "a", "b", "A", "é", "^", "$", "|", ".*", ".+", ".", "a?", "(a|b)", "(?i)", "[ab]")
		check("regexp", search, search, true)
		glob := strings.Replace(spell(4, append(letters, "*", "*")...)+"*"+spell(2, append(letters, "")...), "*", spell(1, "*", "**"), 1)
		whole := "^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$"
		check("wildcard", glob, whole, true)
		check("iwildcard", glob, "(?i)"+whole, true)
		words := spell(2, letters...) + "|" + spell(2, letters...)
		either := "^(" + strings.ReplaceAll(words, ".", `\.`) + ")$"
		check("not_literal_or", words, either, false)
		check("iliteral_or", words, "(?i)"+either, true)
		check("not_iliteral_or", words, "(?i)"+either, false)
	}
}
