package sample

// Family is a column family: a class of cells that is stored apart from the
// others, under its own settings. The numbers are stored.
type Family uint8

// The families are a fixed set.
const (
	Samples   Family = iota // floats, integers and histograms
	Exemplars               // Bytes samples whose Blob is a labelset.Set
	Notes                   // Bytes samples whose Blob is text

	// NumFamilies is the number of families.
	NumFamilies = 3
)

// Timeless is the time, in the year 9000, from which notes are kept for good:
// no retention reaches them, and no delete.
const Timeless = 221_845_392_000_000

func (f Family) String() string {
	return [NumFamilies]string{"samples", "exemplars", "notes"}[f]
}
