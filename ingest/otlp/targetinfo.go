package otlp

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/halitedb/halite/tsdb/sample"
)

const (
	// targetInfoStep is half of PromQL's lookback, so that a join finds target_info beside any point.
	targetInfoStep = int64(5 * time.Minute / 2)
	freeSteps      = 24
)

// addTargetInfo adds target_info for the last resource, over the times of its points.
func (d *decoder) addTargetInfo(body []byte, key xxh3.Uint128) {
	if len(d.times) == 0 || !d.hasTargetInfo(body) {
		return
	}
	add := func(nanos int64) {
		from := source{index: int32(len(d.resources) - 1), part: targetInfo}
		d.plain.add(partKey(key, targetInfo, 0), from, sample.Samples, &sample.Sample{Time: millis(uint64(nanos)), Value: 1})
	}
	first, last := slices.Min(d.times), slices.Max(d.times)
	steps := (last - first + targetInfoStep - 1) / targetInfoStep
	if steps < 0 || steps > int64(max(freeSteps, len(d.times))) {
		// One stray timestamp must not fill the years up to it.
		slices.Sort(d.times)
		for _, t := range slices.Compact(d.times) {
			add(t)
		}
		return
	}
	for i := range steps {
		add(first + i*targetInfoStep)
	}
	add(last)
}

// hasTargetInfo reports whether a resource has a job or an instance, and more to say than those.
func (d *decoder) hasTargetInfo(body []byte) bool {
	attributes, err := d.attributes.read(body, resourceAttribute)
	identified, saysMore := false, false
	for _, a := range attributes {
		switch string(a.Name) {
		case serviceName, serviceInstance:
			identified = identified || len(a.Value) > 0
		case serviceNamespace:
			_, named := find(attributes, serviceName)
			identified = identified || named
		case "job", "instance":
			identified, saysMore = identified || len(a.Value) > 0, true
		default:
			saysMore = true
		}
	}
	return err == nil && identified && saysMore
}
