package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A refusal is why a call has no answer, as Grafana is to show it.
type refusal struct {
	status  int // of HTTP
	message string
}

func (r *refusal) Error() string { return r.message }

func invalid(format string, args ...any) error {
	return &refusal{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

var statusOfCode = map[codes.Code]int{
	codes.InvalidArgument:   http.StatusBadRequest,
	codes.Unauthenticated:   http.StatusUnauthorized,
	codes.PermissionDenied:  http.StatusForbidden,
	codes.NotFound:          http.StatusNotFound,
	codes.ResourceExhausted: http.StatusUnprocessableEntity,
	codes.Aborted:           http.StatusUnprocessableEntity,
}

func refusalOf(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if errors.Is(err, context.DeadlineExceeded) || status.Code(err) == codes.DeadlineExceeded {
		return &refusal{http.StatusGatewayTimeout, "Halite did not answer in time: narrow the query, or raise the data source's timeout"}
	}
	// For an error that is not gRPC's, this has its whole text.
	s := status.Convert(err)
	return &refusal{cmp.Or(statusOfCode[s.Code()], http.StatusBadGateway), s.Message()}
}
