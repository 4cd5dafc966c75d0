package opentsdb

import (
	"strconv"

	"github.com/halitedb/halite/query/opentsdb/compute"
	"github.com/halitedb/halite/tsdb/labelset"
)

func listAggregators(*call) (reply, error) { return answerWith(compute.Aggregators()) }

func listFilters(*call) (reply, error) { return answerWith(filterTypes) }

// listSettings gives the settings under which OpenTSDB would behave alike.
func listSettings(c *call) (reply, error) {
	return answerWith(map[string]string{
		"tsd.core.auto_create_metrics":    "true",
		"tsd.core.auto_create_tagks":      "true",
		"tsd.core.auto_create_tagvs":      "true",
		"tsd.core.tag.allow_specialchars": string(c.api.Alphabet),
		"tsd.http.request.enable_chunked": "true",
		"tsd.storage.fix_duplicates":      "true",
		"tsd.storage.max_tags":            strconv.Itoa(labelset.MaxLabels - 1),
	})
}
