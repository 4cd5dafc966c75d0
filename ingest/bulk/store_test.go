package bulk

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/parcel"
	"github.com/halitedb/halite/tsdb/sample"
)

func TestAParcelIsNotTrusted(t *testing.T) {
	u := new(unpacker)
	add := func(family sample.Family, set labelset.Set, samples ...sample.Sample) error {
		var c sample.Column
		for _, s := range samples {
			c.Append(s)
		}
		return u.entry.Each(parcel.Append(nil, family, set, &c), u.add)
	}
	unsorted := labelset.AppendLabel(labelset.AppendLabel(nil, "a", "1"), "__name__", "m")
	require.NoError(t, add(sample.Samples, unsorted, sample.Sample{Value: 1}, sample.Sample{Kind: sample.Histogram, Blob: []byte("x")}, sample.Sample{Kind: sample.Bytes}))
	require.NoError(t, add(sample.Exemplars, nil, sample.Sample{Value: 1}, sample.Sample{Kind: sample.Bytes, Blob: unsorted}))
	require.Equal(t, 1, u.batch.Samples.Len())
	require.EqualValues(t, 4, u.receipt.Refused)

	set, err := u.AppendSet(nil, 0)
	require.NoError(t, err)
	require.Equal(t, labelset.AppendLabel(labelset.AppendLabel(nil, "__name__", "m"), "a", "1"), set)
	_, err = u.AppendSet(nil, 1)
	require.ErrorIs(t, err, errNoName)

	for err = nil; err == nil; {
		err = add(sample.Samples, unsorted, make([]sample.Sample, 10_000)...)
	}
	require.ErrorContains(t, err, "limit")
}
