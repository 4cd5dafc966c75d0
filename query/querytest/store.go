package querytest

import (
	"context"
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"

	"github.com/halitedb/halite/cluster/relay/relaytest"
	"github.com/halitedb/halite/query/engine"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/tsdb/labelset"
	"github.com/halitedb/halite/tsdb/sample"
)

// A Store is a Halite store in memory, with as much of storage.Storage as promqltest uses.
type Store struct {
	*engine.Queryable
	unsupported
	Regions *regions.Store
	cluster *relaytest.Cluster // nil if Regions is alone
	// FlushCommits makes every write go to runs at once.
	FlushCommits bool
}

// unsupported sits one level down, so that its methods yield to those of Store.
type unsupported struct{ storage.Storage }

// NewStore returns an empty store, which the caller closes.
func NewStore(t testing.TB) *Store {
	store, err := regions.Open(regions.Options{Dir: "db", FS: vfs.NewMem(), Manual: true})
	require.NoError(t, err)
	table, err := store.Table("default")
	require.NoError(t, err)
	return &Store{Queryable: engine.NewQueryable(table), Regions: store}
}

// NewCluster is NewStore for the second of three servers, which has one region of the four.
func NewCluster(t testing.TB) *Store {
	cluster := relaytest.New(t, 3)
	return &Store{Queryable: engine.NewQueryable(cluster.Servers[1].Table()), Regions: cluster.Servers[1].Store, cluster: cluster}
}

// Close closes the store.
func (s *Store) Close() error {
	if s.cluster != nil {
		return s.cluster.Close()
	}
	return s.Regions.Close()
}

// Everywhere does something on each server.
func (s *Store) Everywhere(ctx context.Context, do func(*regions.Store, context.Context) error) (err error) {
	if s.cluster == nil {
		return do(s.Regions, ctx)
	}
	for _, server := range s.cluster.Servers {
		err = errors.Join(err, do(server.Store, ctx))
	}
	return err
}

// Write stores samples, and fails if any is refused.
func (s *Store) Write(ctx context.Context, writes ...Write) error {
	var batch regions.Batch
	for _, w := range writes {
		batch.Add(sample.Samples, labelset.FromLabels(w.Labels), w.Sample)
	}
	written, err := s.Table().Write(ctx, &batch)
	if err = errors.Join(err, written.Cause); err == nil && s.FlushCommits {
		err = s.Everywhere(ctx, (*regions.Store).Flush)
	}
	return err
}

// AppenderV2 implements storage.AppendableV2.
func (s *Store) AppenderV2(ctx context.Context) storage.AppenderV2 {
	return &appender{ctx: ctx, store: s}
}

type appender struct {
	ctx    context.Context
	store  *Store
	writes []Write
}

func (a *appender) Append(_ storage.SeriesRef, ls labels.Labels, start, t int64, v float64, h *histogram.Histogram, fh *histogram.FloatHistogram, _ storage.AppendV2Options) (storage.SeriesRef, error) {
	s := sample.Sample{Time: t, Start: start, Value: v}
	if h != nil {
		s, _ = sample.OfHistogram(nil, t, start, h)
	} else if fh != nil {
		s, _ = sample.OfFloatHistogram(nil, t, start, fh)
	}
	a.writes = append(a.writes, Write{ls, s})
	return 0, nil
}

func (a *appender) Commit() error { return a.store.Write(a.ctx, a.writes...) }

func (*appender) Rollback() error { return nil }
