package rowsapi

import (
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/ingest/wire"
	"github.com/halitedb/halite/tsdb/labelset"
)

// The tags of PutRequest and of its Series.
const (
	putSeriesTag = 1<<3 | wire.Delimited

	labelsTag = 1<<3 | wire.Delimited
	familyTag = 2<<3 | wire.Varint
	cellsTag  = 3<<3 | wire.Delimited
)

// A wireSeries is a rowsv1.Series whose labels point into the request.
type wireSeries struct {
	labels []labelset.Label // at most one past the limit
	family rowsv1.Family
	cells  rowsv1.Cells
}

func (s *wireSeries) read(message []byte) error {
	*s = wireSeries{labels: s.labels[:0]}
	f := wire.Fields{Rest: message}
	for f.Next() {
		switch f.Tag {
		case labelsTag:
			name, value, err := wire.Pair(f.Bytes)
			if f.Check(err); len(s.labels) <= labelset.MaxLabels {
				s.labels = append(s.labels, labelset.Label{Name: name, Value: value})
			}
		case familyTag:
			s.family = rowsv1.Family(f.Number)
		case cellsTag:
			f.Check(proto.UnmarshalOptions{Merge: true}.Unmarshal(f.Bytes, &s.cells))
		default:
			f.Skip(3)
		}
	}
	return f.Err
}
