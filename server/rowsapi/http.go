package rowsapi

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/halitedb/halite/client/rowsv1"
	"github.com/halitedb/halite/failure"
	"github.com/halitedb/halite/query/promapi"
	"github.com/halitedb/halite/query/rows"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
)

// A Route is the JSON form of one method of the service.
type Route struct {
	Pattern string // for an http.ServeMux
	Method  string
	Handle  func(http.ResponseWriter, *http.Request, *regions.Table)
}

// Routes returns the JSON endpoints.
func (a *API) Routes() []Route {
	return []Route{
		{"POST /api/v1/rows/put", "Put", handler(a, servePut)},
		{"POST /api/v1/rows/get", "Get", handler(a, serveGet)},
		{"POST /api/v1/rows/scan", "Scan", handler(a, serveScan)},
		{"POST /api/v1/rows/count", "Count", handler(a, serveCount)},
		{"POST /api/v1/rows/delete", "Delete", handler(a, serveDelete)},
		{"GET /api/v1/rows/regions", "Regions", handler(a, serveRegions)},
		{"POST /api/v1/rows/regions", "Regions", handler(a, serveRegions)},
	}
}

func handler[Req any, Message interface {
	*Req
	proto.Message
}](a *API, serve func(context.Context, call, Message, http.ResponseWriter) error) func(http.ResponseWriter, *http.Request, *regions.Table) {
	return func(w http.ResponseWriter, r *http.Request, table *regions.Table) {
		body, err := a.Sink.Budget.Of(table).ReadBody(r)
		if err != nil {
			reply.Refuse(w, err)
			return
		}
		req := Message(new(Req))
		err = parseRequest(r, body.Bytes, req)
		if _, isPut := any(req).(*rowsv1.PutRequest); isPut {
			defer body.Release() // its charge covers the batch
		} else {
			body.Release()
		}
		if err == nil {
			err = serve(r.Context(), a.call(table, r.RemoteAddr), req, w)
		}
		if err != nil {
			fail(w, err)
		}
	}
}

// parseRequest refuses whatever it does not know: a misspelt bound must not widen a delete.
func parseRequest(r *http.Request, body []byte, into proto.Message) error {
	switch body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); {
	case r.URL.RawQuery != "":
		return invalidf("this call takes its parameters as a JSON body, not in the URL")
	case len(body) > rowsv1.MaxRequestBytes:
		return errTooLarge
	case len(body) == 0:
		return nil
	}
	if err := protojson.Unmarshal(body, into); err != nil {
		return invalidf("the body is not a %s in JSON: %.300s", into.ProtoReflect().Descriptor().Name(), err.Error())
	}
	return nil
}

func fail(w http.ResponseWriter, err error) {
	if refused, ok := errors.AsType[*putError](err); ok {
		reply.Failure(w, failure.Invalid, reply.Envelope[object]{Error: refused.message, Data: putData(refused.reply)})
		return
	}
	reply.Fail(w, err)
}

func setJSONHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

type object = map[string]any

func putData(put *rowsv1.PutResponse) object {
	refusals := []object{}
	for _, r := range put.Refusals {
		refusals = append(refusals, object{"series": r.Series, "reason": r.Reason})
	}
	return object{"written": put.Written, "refusals": refusals}
}

func servePut(ctx context.Context, c call, req *rowsv1.PutRequest, w http.ResponseWriter) error {
	encoded, err := proto.Marshal(req)
	if err != nil {
		return err
	}
	put, err := c.put(ctx, encoded)
	if err == nil {
		reply.Data(w, putData(put))
	}
	return err
}

func serveCount(ctx context.Context, c call, req *rowsv1.CountRequest, w http.ResponseWriter) error {
	n, err := c.count(ctx, req)
	if err == nil {
		reply.Data(w, object{"series": n.Series, "rows": n.Rows, "cells": n.Cells})
	}
	return err
}

func serveDelete(ctx context.Context, c call, req *rowsv1.DeleteRequest, w http.ResponseWriter) error {
	_, err := c.delete(ctx, req)
	if err == nil {
		reply.Data(w, object{})
	}
	return err
}

func serveRegions(ctx context.Context, c call, req *rowsv1.RegionsRequest, w http.ResponseWriter) error {
	found, err := c.regions(ctx, req)
	if err != nil {
		return err
	}
	list := []object{}
	for _, r := range found.Regions {
		list = append(list, object{"id": r.Id, "salts": r.Salts, "address": r.Address})
	}
	reply.Data(w, object{"regions": list})
	return nil
}

const rowsOpening = `{"status":"success","data":{"rows":[`

func serveGet(ctx context.Context, c call, req *rowsv1.GetRequest, w http.ResponseWriter) error {
	found, _, err := c.Get(ctx, req)
	if err != nil {
		return err
	}
	text, err := appendRows([]byte(rowsOpening), found)
	if err == nil {
		setJSONHeaders(w)
		_ = writePatiently(w, append(text, "]}}\n"...)) // it fails only if the client has gone
	}
	return err
}

// serveScan streams one document. A failure after its start breaks the connection, so that no part passes for the whole.
func serveScan(ctx context.Context, c call, req *rowsv1.ScanRequest, w http.ResponseWriter) error {
	var text []byte
	var next string
	began := false
	req.Compact = false
	err := c.Scan(ctx, req, func(page rows.Page) (err error) {
		if text, next = text[:0], page.Next; !began {
			text = append(text, rowsOpening...)
		} else if len(page.Rows) > 0 {
			text = append(text, ',')
		}
		if text, err = appendRows(text, page.Rows); err != nil {
			return err
		}
		setJSONHeaders(w)
		began = true
		return writePatiently(w, text)
	})
	if err == nil {
		err = writePatiently(w, []byte(`],"nextPageKey":"`+next+"\"}}\n"))
	}
	if err != nil && began {
		panic(http.ErrAbortHandler)
	}
	return err
}

// writePatiently gives up on a client that has stopped reading.
func writePatiently(w http.ResponseWriter, text []byte) error {
	connection := http.NewResponseController(w)
	_ = connection.SetWriteDeadline(time.Now().Add(promapi.DefaultStallTimeout))
	_, err := w.Write(text)
	if err == nil {
		_ = connection.SetWriteDeadline(time.Time{})
	}
	return err
}
