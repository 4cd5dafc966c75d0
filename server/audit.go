package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/reply"
)

const (
	// maxAuditedBytes is how much of a target or a body an audit line quotes.
	maxAuditedBytes = 4 << 10
	// lookInterval is how long a line stands for its repeats, if the call only looks.
	lookInterval = 10 * time.Minute
)

// The messages of audit lines. A call has a line before it acts, as it may never end.
const (
	callBegins = "admin call begins"
	callMade   = "admin call"
)

// auditedParams say what a call acts on. Others might hold a secret.
var auditedParams = []string{"match[]", "m", "tsuid", "tsuids", "start", "end", "start_time", "end_time", "global", "server"}

// audit logs an admin call, whatever the level of the log. Each detail is a key and a value.
func (g *guard) audit(message string, c *call, who *auth.Principal, details ...any) {
	line := slog.NewRecord(time.Now(), slog.LevelInfo, message, 0)
	line.Add("principal", who.Name, "address", c.address, "call", c.what)
	if c.need != operate {
		line.Add("table", c.table)
	}
	line.Add(details...)
	_ = g.logger.Handler().Handle(context.Background(), line) // there is nowhere else to tell
}

// audited serves an admin call over HTTP.
func (g *guard) audited(a *admission, w *exchange, r *http.Request, handle http.HandlerFunc) {
	defer func() {
		if status := cmp.Or(w.status, http.StatusOK); !isLook(a.what) || g.looks.isNews(a, status) {
			g.audit(callMade, &a.call, a.who, append(a.auditDetails(r), "status", status)...)
		}
	}()
	if !isLook(a.what) {
		if err := a.readAhead(r); err != nil {
			status := http.StatusBadRequest
			if errors.Is(err, os.ErrDeadlineExceeded) {
				status = http.StatusServiceUnavailable
			}
			reply.Error(w, status, fmt.Errorf("reading the body: %w", err))
			return
		}
		g.audit(callBegins, &a.call, a.who, a.auditDetails(r)...)
	}
	handle(w, r)
}

// isLook reports whether a route only shows the state of the server, as the UI's pages ask every few seconds.
func isLook(pattern string) bool {
	return strings.HasPrefix(pattern, "GET /api/v1/admin/") && !strings.Contains(pattern, "/snapshots/")
}

// looks are those that have had a line lately.
type looks struct {
	mu    sync.Mutex
	seen  map[look]bool
	since time.Time
}

type look struct {
	principal, host, route, table string
	status                        int
}

func (l *looks) isNews(a *admission, status int) bool {
	const mostKept = 4096
	host, _, _ := net.SplitHostPort(a.address)
	this := look{a.who.Name, host, a.what, fmt.Sprintf("%.64s", a.table), status}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) >= lookInterval || len(l.seen) == mostKept {
		l.seen, l.since = map[look]bool{}, time.Now()
	}
	defer func() { l.seen[this] = true }()
	return !l.seen[this]
}

func shorten(text string) string {
	if len(text) > maxAuditedBytes {
		return text[:maxAuditedBytes] + " (cut short)"
	}
	return text
}

// A keptBody keeps the start of what is read from it, for the audit line.
type keptBody struct {
	io.ReadCloser
	start []byte
}

func (b *keptBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.start = append(b.start, p[:min(n, maxAuditedBytes+1-len(b.start))]...)
	return n, err
}

// readAhead keeps the start of the body before the handler has read it.
func (a *admission) readAhead(r *http.Request) error {
	start, err := io.ReadAll(io.LimitReader(&a.body, maxAuditedBytes+1))
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), &a.body), &a.body}
	return err
}

// auditDetails returns what a request has asked for, as far as it has been read.
func (a *admission) auditDetails(r *http.Request) []any {
	// The Content-Type does not tell: curl calls everything a form.
	body := string(a.body.start)
	text := strings.TrimSpace(strings.TrimPrefix(body, "\ufeff"))
	isJSON := body != "" && (text == "" || text[0] == '{' || text[0] == '[')
	given := r.Form
	if given == nil && isJSON {
		given = r.URL.Query()
	} else if given == nil {
		given, _ = url.ParseQuery(r.URL.RawQuery + "&" + body) // it returns all that it could read
	}
	words := []string{r.URL.Path}
	for _, name := range auditedParams {
		for _, value := range given[name] {
			words = append(words, strings.TrimSuffix(name+"="+value, "="))
		}
	}
	details := []any{"target", shorten(strings.Join(words, " "))}
	if isJSON {
		details = append(details, "body", shorten(body))
	}
	return details
}

// describeRequest spells a gRPC method's request in JSON. The message may be of
// another type, since a service may take its fields as unknown and decode them itself.
func describeRequest(fullMethod string, message proto.Message) string {
	name := protoreflect.FullName(strings.ReplaceAll(fullMethod[1:], "/", "."))
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(name)
	method, isKnown := found.(protoreflect.MethodDescriptor)
	if !isKnown || message == nil {
		return ""
	}
	request := dynamicpb.NewMessage(method.Input())
	wire, err := proto.Marshal(message)
	if err != nil || proto.Unmarshal(wire, request) != nil {
		return ""
	}
	return shorten(protojson.MarshalOptions{}.Format(request))
}
