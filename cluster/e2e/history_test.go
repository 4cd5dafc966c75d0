//go:build e2e

package e2e

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

// An access is a write or a read of one series, which is a register that starts at 0.
type access struct {
	isWrite bool
	value   int
	server  string
}

// unknown is the end of a write that got no acknowledgement. It may take effect at any later time, or never.
const unknown = math.MaxInt64

// A history is what clients did and saw, by series.
type history struct {
	began  time.Time
	mu     sync.Mutex
	series map[string][]porcupine.Operation
}

func newHistory() *history {
	return &history{began: time.Now(), series: map[string][]porcupine.Operation{}}
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

func (h *history) add(series string, a access, call, end int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.series[series] = append(h.series[series], porcupine.Operation{Input: a, Call: call, Return: end})
}

// check returns an error unless the history of each series is linearizable.
func (h *history) check() error {
	register := porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, input, _ any) (bool, any) {
			a := input.(access)
			return a.isWrite || a.value == state, a.value
		},
	}
	for series, ops := range h.series {
		ops = withoutRedundant(ops)
		if result, info := porcupine.CheckOperationsVerbose(register, ops, patience); result != porcupine.Ok {
			return fmt.Errorf("the history of %s is not linearizable (%s):\n%s", series, result, aroundTheFault(ops, info))
		}
	}
	return nil
}

// withoutRedundant drops what cannot change the verdict, but would double the search: a write that
// may never have happened and that nobody saw, and a read that spans another of the same value.
func withoutRedundant(ops []porcupine.Operation) []porcupine.Operation {
	reads := map[int][]porcupine.Operation{}
	for _, op := range ops {
		if a := op.Input.(access); !a.isWrite {
			reads[a.value] = append(reads[a.value], op)
		}
	}
	return slices.DeleteFunc(slices.Clone(ops), func(op porcupine.Operation) bool {
		a := op.Input.(access)
		if a.isWrite {
			return op.Return == unknown && reads[a.value] == nil
		}
		return slices.ContainsFunc(reads[a.value], func(inner porcupine.Operation) bool { return inner.Call > op.Call && inner.Return < op.Return })
	})
}

// aroundTheFault lists the operations near the first that fits into no order.
func aroundTheFault(ops []porcupine.Operation, info porcupine.LinearizationInfo) (text string) {
	placed := 0
	for _, order := range info.PartialLinearizations()[0] {
		placed = max(placed, len(order))
	}
	slices.SortFunc(ops, func(a, b porcupine.Operation) int { return int(a.Call - b.Call) })
	for _, op := range ops[max(0, placed-20):min(len(ops), placed+20)] {
		text += fmt.Sprintf("%v to %v: %+v\n", time.Duration(op.Call), time.Duration(op.Return), op.Input)
	}
	return text
}

func TestTheCheckerFindsWrongHistories(t *testing.T) {
	check := func(endOfSecondWrite int64, reads ...int) error {
		h := newHistory()
		h.add("m", access{isWrite: true, value: 1}, 0, 1)
		h.add("m", access{isWrite: true, value: 2}, 2, endOfSecondWrite)
		for i, value := range reads {
			h.add("m", access{value: value}, int64(10+2*i), int64(11+2*i))
		}
		return h.check()
	}
	require.NoError(t, check(3, 2, 2))
	require.NoError(t, check(unknown, 1, 1))
	require.NoError(t, check(unknown, 1, 2))
	require.Error(t, check(3, 1), "a stale read")
	require.Error(t, check(3, 2, 0), "a lost series")
	require.Error(t, check(unknown, 2, 1), "a write that was seen and then taken back")
	require.Error(t, check(3, 7), "a value from nowhere")
}
