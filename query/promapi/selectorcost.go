package promapi

import "github.com/halitedb/halite/query/control"

// ReserveForText charges a query of another API for parsing a selector.
func ReserveForText(query *control.Query, text string) error {
	return (&call{query: query}).reserveForText(text)
}
