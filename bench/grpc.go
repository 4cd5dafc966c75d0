package main

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	rows "github.com/halitedb/halite/client"
	"github.com/halitedb/halite/client/rowsv1"
)

// grpcClients are those of one life of a server.
type grpcClients struct {
	raw  *grpc.ClientConn
	rows *rows.Client
}

// dialLater returns clients that are made when first needed.
func dialLater(address string) func() grpcClients {
	return sync.OnceValue(func() (c grpcClients) {
		var err error
		c.raw, err = grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		must(err)
		c.rows, err = rows.New([]string{address})
		must(err)
		return c
	})
}

// invoke calls a method with a message that is already encoded, so that the sender takes little CPU.
func (s *server) invoke(method string, message []byte, reply proto.Message) error {
	var carrier emptypb.Empty
	carrier.ProtoReflect().SetUnknown(message)
	return s.grpc().raw.Invoke(context.Background(), method, &carrier, reply)
}

func callOTLP(message []byte) request {
	return func(s *server) error {
		var reply emptypb.Empty
		if err := s.invoke("/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", message, &reply); err != nil {
			return err
		}
		return wholeSuccess(reply.ProtoReflect().GetUnknown())
	}
}

func rowsPut(fleet []*target) encoder {
	// Encoded messages merge when they are joined, so a series' labels are encoded once.
	var labels [][]byte
	for _, t := range fleet {
		for i := range t.shapes {
			labels = append(labels, appendMessage(nil, &rowsv1.Series{Labels: t.seriesLabels(i)}))
		}
	}
	return func(due int64) scrape {
		var entries [][]byte
		cell := &rowsv1.Series{Cells: &rowsv1.Cells{Times: []int64{0}}}
		for _, t := range fleet {
			values := make([]float64, len(t.shapes))
			cell.Cells.Times[0] = t.scrape(due, values)
			for i := range values {
				cell.Cells.Values = values[i : i+1]
				entries = append(entries, appendField(nil, 0x0a, appendMessage(slices.Clip(labels[len(entries)]), cell)))
			}
		}
		all := scrape{samples: len(entries)}
		for batch := range slices.Chunk(entries, batchSamples) {
			all.requests = append(all.requests, callPut(slices.Concat(batch...), len(batch)))
		}
		return all
	}
}

func callPut(message []byte, cells int) request {
	return func(s *server) error {
		var reply rowsv1.PutResponse
		err := s.invoke(rowsv1.Rows_Put_FullMethodName, message, &reply)
		if err == nil && int(reply.Written) != cells {
			return fmt.Errorf("%d of %d cells were written", reply.Written, cells)
		}
		return err
	}
}

func appendMessage(dst []byte, m proto.Message) []byte {
	dst, err := proto.MarshalOptions{}.MarshalAppend(dst, m) // labels come in any order, as from the Go client
	must(err)
	return dst
}
