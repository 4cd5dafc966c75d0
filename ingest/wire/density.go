package wire

import "fmt"

// Any real sample takes over bytesPerItem on the wire. Holding a large message
// to that density keeps its batch in proportion to its size.
const (
	bytesPerItem = 8
	freeItems    = 1 << 16
)

// MaxItems returns how many samples, or other things that take memory, a message may hold.
func MaxItems(message []byte) int { return freeItems + len(message)/bytesPerItem }

// TooDense returns the error for a message that is past MaxItems.
func TooDense(items string) error {
	return fmt.Errorf("the message holds more %s than its size allows: the limit is %d, and one more for every %d bytes", items, freeItems, bytesPerItem)
}
