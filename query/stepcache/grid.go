package stepcache

import "math/bits"

// farTime bounds the times that the cache computes with, so that sums of a few do not overflow.
const farTime = 1 << 60

// A Grid is the times Start, Start+Step and so on up to End, in milliseconds.
type Grid struct {
	Start, End, Step int64
}

// Len returns the number of steps.
func (g Grid) Len() int { return int((g.End-g.Start)/g.Step) + 1 }

func (g Grid) time(step int) int64 { return g.Start + int64(step)*g.Step }

// slice returns steps i up to j.
func (g Grid) slice(i, j int) Grid { return Grid{g.time(i), g.time(j - 1), g.Step} }

// trimmed returns g ending on its last step.
func (g Grid) trimmed() Grid { return g.slice(0, g.Len()) }

// before counts the steps whose time plus shift is before t.
func (g Grid) before(t, shift int64) int {
	t = min(max(t, -2*farTime), 2*farTime) - shift
	switch {
	case t <= g.Start:
		return 0
	case t > g.End:
		return g.Len()
	default:
		return int((t-g.Start-1)/g.Step) + 1
	}
}

// phase is equal for grids of one step that can share steps.
func (g Grid) phase() int64 { return (g.Start%g.Step + g.Step) % g.Step }

// magnitude keeps a short panel from replacing the entry of a long one with the same step.
func (g Grid) magnitude() int64 { return int64(bits.Len(uint(g.Len()))) }
