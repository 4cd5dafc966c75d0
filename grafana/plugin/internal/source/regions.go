package source

import (
	"context"
	"net/http"
	"strconv"

	"github.com/grafana/grafana-plugin-sdk-go/data"

	"github.com/halitedb/halite/rowkey"
)

// A region is as the admin API describes it.
type region struct {
	ID                                                uint64
	Span                                              rowkey.Span
	Owner, State                                      string
	Series, Runs, RunBytes, MemStoreBytes, IndexBytes int64
	WriteRate, ReadRate                               float64
}

func (s *source) regions(ctx context.Context, _ *query) (data.Frames, error) {
	reply, err := get[envelope[[]region]](ctx, s, "api/v1/admin/regions", nil)
	if err != nil && refusalOf(err).status == http.StatusForbidden {
		return s.regionsForReaders(ctx)
	} else if err != nil {
		return nil, err
	}
	regions := reply.Data
	frame := placesOf(regions)
	frame.Fields = append(frame.Fields,
		column("State", regions, func(r *region) string { return r.State }),
		figure("Series", regions, func(r *region) int64 { return r.Series }),
		figure("Samples written/s", regions, func(r *region) float64 { return r.WriteRate }),
		figure("Series read/s", regions, func(r *region) float64 { return r.ReadRate }),
		figure("Runs", regions, func(r *region) int64 { return r.Runs }),
		inUnit("bytes", figure("Size", regions, func(r *region) int64 { return r.RunBytes })),
		inUnit("bytes", figure("MemStore", regions, func(r *region) int64 { return r.MemStoreBytes })),
		inUnit("bytes", figure("Index", regions, func(r *region) int64 { return r.IndexBytes })),
	)
	return data.Frames{frame}, nil
}

// figure is a column that is null for the regions on which no server has reported.
func figure[T any](name string, regions []region, value func(*region) T) *data.Field {
	return column(name, regions, func(r *region) *T {
		if r.State != "serving" && r.State != "damaged" {
			return nil
		}
		return new(value(r))
	})
}

func (s *source) regionsForReaders(ctx context.Context) (data.Frames, error) {
	found, err := s.rows.Regions(ctx)
	if err != nil {
		return nil, err
	}
	var regions []region
	for _, r := range found {
		regions = append(regions, region{ID: r.ID, Span: r.Salts, Owner: r.Address})
	}
	frame := placesOf(regions)
	notify(frame, data.NoticeSeverityInfo, "Sizes and load are shown only with a token that has the table's admin grant.")
	return data.Frames{frame}, nil
}

// placesOf has only text, so that a transformation or an alert takes it for labels.
func placesOf(regions []region) *data.Frame {
	return table(
		column("Region", regions, func(r *region) string { return strconv.FormatUint(r.ID, 10) }),
		column("Salts", regions, func(r *region) string { return r.Span.String() }),
		column("Server", regions, func(r *region) string { return r.Owner }),
	)
}
