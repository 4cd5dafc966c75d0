package main

import (
	"math"
	"slices"
	"time"
)

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func geomean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}

// percentileMs returns the time that p percent of took are under, or NaN if there are none.
func percentileMs(took []time.Duration, p int) float64 {
	if len(took) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(took))[min(len(took)*p/100, len(took)-1)].Seconds() * 1e3
}
