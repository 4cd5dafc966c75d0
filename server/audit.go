package server

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/halitedb/halite/server/auth"
)

// maxAuditedBytes is how much of a target or a body an audit line quotes.
const maxAuditedBytes = 4 << 10

// auditedParams say what a call acts on. Others might hold a secret.
var auditedParams = []string{"match[]", "m", "tsuid", "tsuids", "start", "end", "start_time", "end_time", "global", "server"}

// audit logs an admin call, whatever the level of the log. Each detail is a key and a value.
func (g *guard) audit(c *call, who *auth.Principal, details ...any) {
	line := slog.NewRecord(time.Now(), slog.LevelInfo, "admin call", 0)
	line.Add("principal", who.Name, "address", c.address, "call", c.what)
	if c.need != operate {
		line.Add("table", c.table)
	}
	line.Add(details...)
	_ = g.logger.Handler().Handle(context.Background(), line) // there is nowhere else to tell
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

// auditDetails returns what a request has asked for, as far as its handler has read it.
func (a *admission) auditDetails(r *http.Request) []any {
	given := r.Form
	if given == nil {
		given = r.URL.Query()
	}
	words := []string{r.URL.Path}
	for _, name := range auditedParams {
		for _, value := range given[name] {
			words = append(words, strings.TrimSuffix(name+"="+value, "="))
		}
	}
	details := []any{"target", shorten(strings.Join(words, " "))}
	if len(a.body.start) > 0 && len(r.PostForm) == 0 {
		details = append(details, "body", shorten(string(a.body.start)))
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
