package promjson

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func checkFloat(t testing.TB, v float64) {
	var got, want number
	if g, w := got[:putFloat(&got, v)], want[:putRareFloat(&want, v)]; string(g) != string(w) {
		t.Fatalf("bits %#x: got %s, strconv writes %s", math.Float64bits(v), g, w)
	}
}

func TestFloatText(t *testing.T) {
	for _, want := range []string{
		"0", "-0", "1", "-1", "0.5", "99999999", "100000000", "0.000001", "9.99e-07", "0.30000000000000004",
		"9007199254740991", "9007199254740992", "999999999999999900000", "1e+21", "-1.7976931348623157e+308",
		"5e-324", "-0.0000012345678901234567", "4503599627370495.5", "NaN", "+Inf", "-Inf",
	} {
		v, err := strconv.ParseFloat(want, 64)
		require.NoError(t, err)
		var got number
		require.Equal(t, want, string(got[:putFloat(&got, v)]))
	}
}

func TestFloatsAroundPowersMatchStrconv(t *testing.T) {
	around := func(v float64) {
		for d := range uint64(200) {
			checkFloat(t, math.Float64frombits(math.Float64bits(v)+d-100))
		}
	}
	for e := -30; e < 80; e++ {
		around(math.Ldexp(1, e))
	}
	for e := -9; e < 24; e++ {
		for digit := 1.0; digit < 10; digit++ {
			around(digit * math.Pow10(e))
		}
	}
}

func TestRandomFloatsMatchStrconv(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300_000 {
		checkFloat(t, math.Float64frombits(rng.Uint64()))
		checkFloat(t, math.Ldexp(rng.Float64()-0.5, rng.IntN(80)-22))
		short := float64(rng.Uint64() >> (11 + rng.IntN(53)))
		checkFloat(t, short)
		checkFloat(t, short/math.Pow10(rng.IntN(20)))
		checkFloat(t, math.Ldexp(short, -rng.IntN(70))) // few bits: often halfway between two decimals
	}
}

func FuzzFloat(f *testing.F) {
	f.Add(0.1)
	f.Add(-1234567.890123)
	f.Fuzz(func(t *testing.T, v float64) { checkFloat(t, v) })
}

func TestEightDigits(t *testing.T) {
	// The halves are independent once split, and the split is hardest next to a multiple of 10000.
	for n := range uint64(10000) {
		for _, v := range []uint64{n, n * 10000, n*10000 + 9999} {
			var got number
			require.Equal(t, strconv.FormatUint(v, 10), string(got[:putWhole((*[31]byte)(got[:]), v)]))
		}
	}
}

func TestTimeText(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	times := []int64{0, 1, -1, 10, 100, 1000, -1000, 1_700_000_000_050, math.MaxInt64, math.MinInt64}
	for range 10_000 {
		times = append(times, int64(rng.Uint64())>>rng.IntN(64))
	}
	for _, ms := range times {
		digits := fmt.Sprintf("%.4d", ms)
		want := strings.TrimSuffix(digits[:len(digits)-3]+"."+digits[len(digits)-3:], ".000")
		var got number
		require.Equal(t, want, string(got[:putTime(&got, ms)]))
	}
}
