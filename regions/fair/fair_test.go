package fair

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachTenantLeavesANinth(t *testing.T) {
	s := NewSeats(810)
	takeAll := func(tenant string) (n int) {
		for s.Take(tenant) {
			n++
		}
		return n
	}
	require.Equal(t, []int{720, 80, 9, 1, 0}, []int{takeAll("a"), takeAll("b"), takeAll("c"), takeAll("d"), takeAll("e")})
	s.Leave("a")
	require.Equal(t, []int{0, 1}, []int{takeAll("a"), takeAll("e")})
}
