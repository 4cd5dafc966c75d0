package server

import (
	"net/http"

	"github.com/halitedb/halite/server/auth"
	"github.com/halitedb/halite/server/reply"
)

// An Identity is the data of the reply to /api/v1/whoami.
type Identity struct {
	Name      string        `json:"name"`
	CanSignIn bool          `json:"canSignIn"` // the server has an auth file
	Operator  bool          `json:"operator"`
	Monitor   bool          `json:"monitor"`
	Tables    []TableRights `json:"tables"` // that exist, and in which the caller has any right
}

// TableRights are what a caller may do in one table.
type TableRights struct {
	Name  string `json:"name"`
	Read  bool   `json:"read"`
	Write bool   `json:"write"`
	Admin bool   `json:"admin"`
}

func (m *mount) whoami(w http.ResponseWriter, r *http.Request) {
	who := admissionOf(r.Context()).who
	id := Identity{who.Name, m.opts.AuthFile != "", who.Is(auth.Operator), who.Is(auth.Monitor), []TableRights{}}
	for _, table := range m.store.Tables() {
		name := table.Name()
		if rights := (TableRights{name, who.MayRead(name), who.MayWrite(name), who.MayAdminister(name)}); rights.Read || rights.Write {
			id.Tables = append(id.Tables, rights)
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	reply.Data(w, id)
}
