package remotewrite

import (
	"fmt"
	"testing"

	"github.com/prometheus/prometheus/prompb"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/regions/metadata"
)

func (r *receiver) metadata() (list []string) {
	entries, err := metadata.Read(r.t.Context(), r.table, "")
	require.NoError(r.t, err)
	for _, e := range entries {
		list = append(list, fmt.Sprint(e))
	}
	return list
}

func TestMetadataOfVersion1(t *testing.T) {
	r := newReceiver(t)
	request := &prompb.WriteRequest{Metadata: []prompb.MetricMetadata{
		{MetricFamilyName: "h_count", Type: prompb.MetricMetadata_HISTOGRAM, Help: "Help.", Unit: "s"},
		{MetricFamilyName: "odd", Type: 99, Help: "Odd."},
	}}
	requireReply(t, r.postMessage(v1, marshal(t, request)), 204)
	request.Metadata = []prompb.MetricMetadata{{Help: "Nameless."}, {MetricFamilyName: "s", Type: prompb.MetricMetadata_STATESET}}
	requireReply(t, r.postMessage(v1, marshal(t, request)), 400, "metric name")
	require.Equal(t, []string{"{h_count histogram Help. s}", "{odd unknown Odd. }", "{s stateset  }"}, r.metadata())
}

func TestMetadataOfVersion2(t *testing.T) {
	r := newReceiver(t)
	native := series{labels: named("native_count"), histograms: []timedHistogram{{t: now, ints: customBuckets()}}}
	alone := series{labels: []string{"A", "b", "__name__", "alone"}}
	request := messageV2([]series{
		one(named("h_bucket", "le", "1"), now, 1), one(named("h_sum"), now, 1), native, alone,
		one(named("g_count", "a", "1"), now, 1), one(named("g_count", "a", "2"), now, 1), one(named("plain"), now, 1),
	})
	for i, kind := range []writev2.Metadata_MetricType{3, 3, 3, 1, 2, 2} {
		request.Timeseries[i].Metadata.Type = kind
	}
	request.Timeseries[6].Metadata = writev2.Metadata{}
	requireReply(t, r.postMessage(v2, marshal(t, request)), 204)
	request.Symbols = append(request.Symbols, "bytes")
	request.Timeseries[5].Metadata.UnitRef = uint32(len(request.Symbols) - 1)
	requireReply(t, r.postMessage(v2, marshal(t, request)), 204)
	require.Equal(t, []string{
		"{alone counter Some help. }", "{g_count gauge Some help. bytes}", "{g_count gauge Some help. }",
		"{h histogram Some help. }", "{native_count histogram Some help. }",
	}, r.metadata())
}
