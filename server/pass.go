package server

import (
	"io"
	"net/http"

	"github.com/felixge/httpsnoop"

	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/auth"
)

// A pass lets a call without a time limit go on for as long as its caller keeps the right.
// It is not safe for concurrent use.
type pass struct {
	guard  *guard
	policy *auth.Policy // that last allowed it; or nil, to have it checked once more
	check  func() error
}

// renew costs one load while the policy stands.
func (p *pass) renew() error {
	if now := p.guard.policy.get(); now != p.policy {
		if err := p.check(); err != nil {
			return err
		}
		p.policy = now
	}
	return nil
}

func (m *mount) passFor(r *http.Request) *pass {
	return &pass{guard: m.guard, check: func() error {
		_, err := m.guard.check(r.Context(), &admissionOf(r.Context()).call)
		return err
	}}
}

// readingWhileAllowed breaks off a request's body once its caller has lost the right.
func (m *mount) readingWhileAllowed(handle tableHandler) tableHandler {
	return func(w http.ResponseWriter, r *http.Request, table *regions.Table) {
		r.Body = guardedBody{r.Body, m.passFor(r)}
		handle(w, r, table)
	}
}

type guardedBody struct {
	io.ReadCloser
	pass *pass
}

func (b guardedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if refusal := b.pass.renew(); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// replyingWhileAllowed breaks off a reply once its caller has lost the right.
func (m *mount) replyingWhileAllowed(handle tableHandler) tableHandler {
	return func(w http.ResponseWriter, r *http.Request, table *regions.Table) {
		pass := m.passFor(r)
		handle(httpsnoop.Wrap(w, httpsnoop.Hooks{Write: func(write httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(p []byte) (int, error) {
				if err := pass.renew(); err != nil {
					return 0, err
				}
				return write(p)
			}
		}}), r, table)
	}
}
