package kernel

import (
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/sample"
)

func TestFloatsAreNotSizedAsHistograms(t *testing.T) {
	var c sample.Column
	for at := range int64(1000) {
		c.AppendFloat(at, 1)
	}
	var z Sizer
	require.Zero(t, z.Evaluating(&c, 10))

	h, _ := sample.OfFloatHistogram(nil, 1000, 0, &histogram.FloatHistogram{Count: 1, ZeroCount: 1})
	c.Append(h)
	require.Positive(t, z.Largest(&c))
	require.Equal(t, 12*z.Largest(&c), z.Evaluating(&c, 10))
}
