package promapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/halitedb/halite/query/control"
	"github.com/halitedb/halite/query/promapi/promjson"
)

// maxNotes is how many warnings, and how many infos, a reply lists.
const maxNotes = 10

// A reply is a successful answer, not yet formatted.
type reply struct {
	data            func(*promjson.Encoder) // nil for no content
	warnings, infos []string

	// write, if set, makes a reply that is not JSON. It may go on evaluating.
	write  func(io.Writer) error
	header map[string]string
}

// jsonReply answers with a value that is too small for speed to matter.
func jsonReply(v any) (reply, error) {
	text, err := json.Marshal(v)
	return reply{data: func(e *promjson.Encoder) { e.Raw(string(text)) }}, err
}

// warn puts a warning first, where it is not among those omitted.
func (r *reply) warn(text string) { r.warnings = slices.Concat([]string{text}, r.warnings) }

// truncate cuts a list to a limit, where 0 is none, and warns in r if that lost anything.
func truncate[S ~[]E, E any](r *reply, list S, limit int) S {
	if limit == 0 || len(list) <= limit {
		return list
	}
	r.warn(truncatedWarning)
	return list[:limit]
}

const truncatedWarning = "results truncated due to limit"

func (r reply) encode(e *promjson.Encoder) {
	e.Raw(`{"status":"success","data":`)
	r.data(e)
	encodeNotes(e, "warning", r.warnings)
	encodeNotes(e, "info", r.infos)
	e.Raw("}")
}

func encodeNotes(e *promjson.Encoder, kind string, notes []string) {
	if len(notes) == 0 {
		return
	}
	if omitted := len(notes) - maxNotes; omitted > 0 {
		notes = append(notes[:maxNotes:maxNotes], fmt.Sprintf("%d more %s annotations omitted", omitted, kind))
	}
	e.Raw(`,"` + kind + `s":`)
	e.Strings(notes)
}

// A sender writes one reply. It gives up on a client that stops reading, and
// when the query is stopped, since a reply holds memory until it is sent.
type sender struct {
	w            http.ResponseWriter
	stallTimeout time.Duration

	ctx       context.Context
	header    map[string]string // if the reply is not JSON
	began     bool
	stopWatch func() bool   // nil unless the reply has several chunks
	watched   chan struct{} // closed once the watch has fired
}

func (s *sender) send(ctx context.Context, r reply) error {
	if s.ctx = ctx; r.write != nil {
		return s.sendOther(r)
	}
	if r.data == nil {
		s.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	return s.sendJSON(r.encode)
}

func (s *sender) sendJSON(encode func(*promjson.Encoder)) error {
	e := promjson.NewEncoder(s)
	defer e.Release()
	if encode(e); e.Err() != nil {
		return e.Err()
	}
	if !s.began {
		return s.whole(http.StatusOK, e.Rest())
	}
	_, err := s.Write(e.Rest())
	return err
}

func (s *sender) sendOther(r reply) error {
	s.header = r.header
	err := r.write(s)
	if err == nil && !s.began {
		return s.whole(http.StatusOK, nil)
	}
	return err
}

func (s *sender) fail(err error) {
	s.header = nil
	class := classOf(err)
	e := promjson.NewEncoder(s)
	defer e.Release()
	e.Raw(`{"status":"error","errorType":"` + class.ErrorType() + `","error":`)
	e.String(err.Error())
	e.Raw("}")
	class.Advise(s.w.Header())
	_ = s.whole(class.Status(), e.Rest()) // there is nobody left to tell
}

// whole sends a reply that is in one piece.
func (s *sender) whole(status int, body []byte) error {
	s.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	s.begin(status)
	s.setDeadline(time.Now().Add(s.stallTimeout))
	_, err := s.w.Write(body)
	return err
}

func (s *sender) begin(status int) {
	s.w.Header().Set("Content-Type", "application/json")
	for name, value := range s.header {
		s.w.Header().Set(name, value)
	}
	s.w.WriteHeader(status)
	s.began = true
}

// Write sends one of several chunks.
func (s *sender) Write(chunk []byte) (int, error) {
	control.FromContext(s.ctx).Pace()
	// The deadline comes first, so that it cannot undo that of a watch that has fired unseen.
	s.setDeadline(time.Now().Add(s.stallTimeout))
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	if !s.began {
		s.begin(http.StatusOK)
		s.watched = make(chan struct{})
		s.stopWatch = context.AfterFunc(s.ctx, func() {
			s.setDeadline(time.Now())
			close(s.watched)
		})
	}
	return s.w.Write(chunk)
}

// close ends the watch, which must not touch the connection once it serves another request.
func (s *sender) close() {
	if s.stopWatch != nil && !s.stopWatch() {
		<-s.watched
	}
}

func (s *sender) setDeadline(t time.Time) {
	// If this fails the connection is gone, and so the write fails too.
	_ = http.NewResponseController(s.w).SetWriteDeadline(t)
}
