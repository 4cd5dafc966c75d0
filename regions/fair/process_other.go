//go:build !unix

package fair

import "time"

// processTime is not known here, so nobody is charged.
func processTime() time.Duration { return 0 }
