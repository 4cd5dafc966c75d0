package regions

import (
	"fmt"

	"github.com/halitedb/halite/tsdb/labelset"
)

// MaxNewLabelBytes limits the labels of the series that are new in one write. Some
// formats send a label once for many series, so the size of a request does not.
const MaxNewLabelBytes = 128 << 20

// ErrTooManyLabels refuses the series of a write that come after MaxNewLabelBytes.
var ErrTooManyLabels = fmt.Errorf("the labels of the request's new series are over the limit of %d MiB together", MaxNewLabelBytes>>20)

// A LabelMeter bounds the work on labels in one pass over a batch. Its zero value is ready for use.
type LabelMeter struct{ bytes int }

// AppendSet is source.AppendSet, until the limit is met. Faulty labels count too.
func (m *LabelMeter) AppendSet(source LabelSource, dst []byte, series int) (labelset.Set, error) {
	if m.bytes >= MaxNewLabelBytes {
		return dst, ErrTooManyLabels
	}
	set, err := source.AppendSet(dst, series)
	if err == nil {
		m.bytes += len(set) - len(dst)
	} else {
		m.bytes += labelset.BytesChecked(err)
	}
	return set, err
}
