package regions

import "github.com/halitedb/halite/rowkey"

// A Location says where a region is served.
type Location struct {
	Region uint64
	Span   rowkey.Span
	// Address is the host and port of its server; empty on a single node, and while the region has none.
	Address string
	Local   bool
}

// Locations returns where t's regions are, as far as this server knows, in order of salt.
func (t *Table) Locations() (locations []Location) {
	for _, r := range t.regionList() {
		locations = append(locations, Location{Region: r.ID(), Span: r.Span(), Local: true})
	}
	return locations
}
