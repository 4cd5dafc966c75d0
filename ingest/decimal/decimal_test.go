package decimal

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func requireAsStrconv(t *testing.T, text string) {
	wantInt, err := strconv.ParseInt(text, 10, 64)
	if got, ok := Int([]byte(text)); ok != (err == nil) || ok && got != wantInt {
		require.Failf(t, "Int differs", "%q gave %d, %t", text, got, ok)
	}
	want, err := strconv.ParseFloat(text, 64)
	valid := err == nil && strings.Trim(text, "+-.0123456789eE") == ""
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if got, ok := Float([]byte(text)); ok != valid && len(exponent) < maxDigits || ok && math.Float64bits(got) != math.Float64bits(want) {
		require.Failf(t, "Float differs", "%q gave %v, %t", text, got, ok)
	}
}

func TestAgreesWithStrconv(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		whole := rng.Int64() >> rng.IntN(64) * int64(1-2*rng.IntN(2))
		requireAsStrconv(t, strconv.FormatInt(whole, 10))
		requireAsStrconv(t, strconv.FormatFloat(float64(whole)/math.Pow10(rng.IntN(50)-25), "efg"[rng.IntN(3)], rng.IntN(20)-1, 64))
	}
}

func FuzzAgreesWithStrconv(f *testing.F) {
	for _, text := range []string{
		"", "-", ".", "-0", "+1.", ".5", "1e", "1e999", "1e-999", "0x10", "1_0", "NaN", "1234567:", "123\xb04567890",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "9007199254740993", "18446744073709551616.5",
	} {
		f.Add(text)
	}
	f.Fuzz(requireAsStrconv)
}
