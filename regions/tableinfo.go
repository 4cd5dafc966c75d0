package regions

import (
	"cmp"
	"time"

	"github.com/prometheus/common/model"
)

// Now returns the time by the store's clock.
func (t *Table) Now() time.Time { return t.store.opts.Now() }

// Retention returns how long the table keeps samples that no rule matches; 0 is forever.
func (t *Table) Retention() model.Duration {
	schema := t.schema.Load()
	return cmp.Or(schema.Samples.TTL, schema.Retention, model.Duration(t.store.opts.Retention))
}
