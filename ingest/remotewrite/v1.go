package remotewrite

import (
	"errors"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// The tags of prometheus.WriteRequest and of its TimeSeries.
const (
	v1Series   = 1<<3 | wire.Delimited
	v1Metadata = 3<<3 | wire.Delimited

	v1Label     = 1<<3 | wire.Delimited
	v1Sample    = 2<<3 | wire.Delimited
	v1Exemplar  = 3<<3 | wire.Delimited
	v1Histogram = 4<<3 | wire.Delimited
)

var errReallyV2 = errors.New("the body is a 2.0 message, but its Content-Type lacks ;proto=" + protoV2)

func (d *decoder) requestV1() error {
	f := wire.Fields{Rest: d.message}
	for f.Next() {
		switch f.Tag {
		case v1Series:
			f.Check(d.seriesV1(f.Bytes))
		case v1Metadata:
			f.Check(d.metadataV1(f.Bytes))
		case v2Series:
			// Skipping these as unknown would acknowledge samples that were never stored.
			return errReallyV2
		default:
			f.Skip(1)
		}
	}
	return f.Err
}

func (d *decoder) seriesV1(series []byte) error {
	from, labelsEnd := d.batch.Samples.Len(), skipLabels(series)
	rawLabels, scattered, hasExemplars := series[:labelsEnd], false, false
	f := wire.Fields{Rest: series[labelsEnd:]}
	for f.Next() {
		switch f.Tag {
		case v1Sample:
			f.Check(d.addFloat(f.Bytes))
		case v1Histogram:
			f.Check(d.addHistogram(series, f.Bytes))
		case v1Exemplar:
			hasExemplars = true
		case v1Label:
			scattered = true
		default:
			f.Skip(4)
		}
	}
	if f.Err != nil {
		return f.Err
	}
	if scattered {
		rawLabels = d.gatherLabels(series)
	}
	key := xxh3.Hash128Seed(rawLabels, d.seeds[v1])
	d.endSeries(series, key, sample.Samples, from)
	if hasExemplars {
		return d.addExemplars(series, key, v1Exemplar)
	}
	return nil
}

// skipLabels returns the length of the label fields that a series begins with.
// It stops early at one of 16 KiB or more.
func skipLabels(b []byte) int {
	i := 0
	for i+2 < len(b) && uint64(b[i]) == v1Label {
		end := i + 2 + int(b[i+1])
		if b[i+1] >= 0x80 {
			if b[i+2] >= 0x80 {
				break
			}
			end += 1 - 0x80 + int(b[i+2])<<7
		}
		if end > len(b) {
			break
		}
		i = end
	}
	return i
}

// gatherLabels joins the label fields of a series that has others between them.
func (d *decoder) gatherLabels(series []byte) []byte {
	d.gathered = d.gathered[:0]
	f := wire.Fields{Rest: series}
	for before := series; f.Next(); before = f.Rest {
		if f.Tag == v1Label {
			d.gathered = append(d.gathered, before[:len(before)-len(f.Rest)]...)
		}
	}
	return d.gathered
}

func (d *decoder) readLabelsV1(b []byte) error {
	f := wire.Fields{Rest: b}
	for f.Next() {
		switch {
		case f.Tag != v1Label:
			f.Skip(1)
		case len(d.labels) == labelset.MaxLabels:
			return errTooManyLabels
		default:
			name, value, err := wire.Pair(f.Bytes)
			d.labels = append(d.labels, labelset.Label{Name: name, Value: value})
			f.Check(err)
		}
	}
	return f.Err
}
