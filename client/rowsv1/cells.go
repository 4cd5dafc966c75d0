package rowsv1

import "fmt"

// MaxRequestBytes is the size of the largest request, in either encoding.
const MaxRequestBytes = 4 << 20

// LabelsOf returns the labels in Row.LabelPairs.
func LabelsOf(pairs []string) map[string]string {
	labels := make(map[string]string, len(pairs)/2)
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		labels[pairs[0]] = pairs[1]
	}
	return labels
}

// Family returns the family that holds cells of this kind.
func (k Kind) Family() Family {
	switch k {
	case Kind_EXEMPLAR:
		return Family_EXEMPLARS
	case Kind_NOTE:
		return Family_NOTES
	}
	return Family_SAMPLES
}

// CheckLengths returns an error unless every column is empty or as long as the times.
func (c *Cells) CheckLengths() error {
	names := [...]string{"values", "kinds", "ints", "starts", "histograms", "exemplars", "texts"}
	for i, n := range [...]int{len(c.Values), len(c.Kinds), len(c.Ints), len(c.Starts), len(c.Histograms), len(c.Exemplars), len(c.Texts)} {
		if n != 0 && n != len(c.Times) {
			return fmt.Errorf("the cells have %d times but %d %s", len(c.Times), n, names[i])
		}
	}
	return nil
}
