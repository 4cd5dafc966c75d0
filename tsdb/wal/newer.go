package wal

import (
	"context"
	"strings"

	"github.com/halitedb/halite/bucket"
)

// IsNewer reports whether a Remote log is seen to have a version that this release does not know.
func IsNewer(ctx context.Context, b bucket.Bucket, log string) bool {
	objects, err := listLog(ctx, b, log)
	if err != nil || len(objects) == 0 {
		return false
	}
	magic, err := b.GetRange(ctx, objects[len(objects)-1].Name, 0, int64(len(objectMagic)))
	return err == nil && string(magic) != objectMagic && strings.HasPrefix(string(magic), strings.TrimSuffix(objectMagic, "1\n"))
}
