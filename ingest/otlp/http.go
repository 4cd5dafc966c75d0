package otlp

import (
	"fmt"
	"mime"
	"net/http"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/ingest"
	"github.com/halitedb/halite/regions"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

// Serve answers OTLP/HTTP, in the encoding of the request.
func (r *Receiver) Serve(w http.ResponseWriter, request *http.Request, table *regions.Table) {
	mediaType := request.Header.Get("Content-Type")
	if mediaType != protobufType {
		mediaType, _, _ = mime.ParseMediaType(mediaType)
	}
	status := http.StatusOK
	reply, err := r.receive(request, mediaType, table)
	if err != nil {
		status, reply = ingest.Status(w.Header(), err), r.fail(table, err).Proto()
	}
	replyType, marshal := jsonType, protojson.Marshal
	if mediaType == protobufType {
		replyType, marshal = protobufType, proto.Marshal
	}
	body, err := marshal(reply)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", replyType)
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func (r *Receiver) receive(request *http.Request, mediaType string, table *regions.Table) (proto.Message, error) {
	if mediaType != protobufType && mediaType != jsonType {
		return nil, fmt.Errorf("%w Content-Type %.100q: use %s or %s", ingest.ErrUnsupported, request.Header.Get("Content-Type"), protobufType, jsonType)
	}
	body, err := r.sink.Budget.Of(table).ReadBody(request)
	if err != nil {
		return nil, err
	}
	defer body.Release()
	return r.export(request.Context(), table, body.Bytes, mediaType == jsonType)
}
