package server

import (
	"context"
	"errors"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/regions/metadata"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

const selfMonitorInterval = 5 * time.Second

// monitorSelf stores the server's metrics in the default table until ctx ends.
func (s *Server) monitorSelf(ctx context.Context, store *regions.Store) {
	for tick := time.Tick(selfMonitorInterval); ; {
		if err := s.storeOwnMetrics(ctx, store); err != nil && ctx.Err() == nil {
			s.opts.Logger.Warn("could not store the server's own metrics", "err", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// storeOwnMetrics writes what a scrape of /metrics would.
func (s *Server) storeOwnMetrics(ctx context.Context, store *regions.Store) error {
	families, err := s.registry.Gather()
	if err != nil {
		return err
	}
	now := model.Now()
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{Timestamp: now}, families...)
	if err != nil {
		return err
	}
	samples = append(samples, &model.Sample{Metric: model.Metric{model.MetricNameLabel: "up"}, Value: 1})

	var batch regions.Batch
	target := labels.FromStrings(model.JobLabel, "halite", model.InstanceLabel, s.advertised())
	builder := labels.NewBuilder(target)
	for _, own := range samples {
		builder.Reset(target)
		for name, value := range own.Metric {
			builder.Set(string(name), string(value))
		}
		batch.Add(sample.Samples, labelset.FromLabels(builder.Labels()), sample.Sample{Time: int64(now), Value: float64(own.Value)})
	}
	table, err := store.Table(regions.DefaultTable)
	if err != nil {
		return err
	}
	written, err := table.Write(ctx, &batch)
	if err != nil {
		return err
	}
	return errors.Join(written.Cause, metadata.Write(ctx, table, metadataOf(families)))
}

func metadataOf(families []*dto.MetricFamily) []metadata.Entry {
	entries := make([]metadata.Entry, len(families))
	for i, family := range families {
		entries[i] = metadata.Entry{Metric: family.GetName(), Help: family.GetHelp()}
		if kind := family.GetType(); kind != dto.MetricType_UNTYPED {
			entries[i].Type = model.MetricType(strings.ToLower(kind.String()))
		}
	}
	return entries
}
