package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/halitedb/halite/cluster"
	"github.com/halitedb/halite/regions"
	"github.com/halitedb/halite/server/reply"
)

const maxSchemaBytes = 1 << 20

// A Table is how the API describes one.
type Table struct {
	Name    string           `json:"name"`
	Schema  regions.Schema   `json:"schema"`
	Usage   *Usage           `json:"usage,omitempty"` // nil if a server did not answer
	Regions []cluster.Region `json:"regions"`
}

func (a api) listTables(w http.ResponseWriter, r *http.Request, _ *regions.Table) {
	var tables []Table
	all := a.cluster.Regions(r.Context(), nil, false)
	list := a.store.Tables()
	for i, usage := range a.usages(r.Context(), list...) {
		t := list[i]
		tables = append(tables, Table{t.Name(), t.Schema(), usage, all[t.ID()]})
	}
	reply.Data(w, tables)
}

func (a api) describeTable(w http.ResponseWriter, r *http.Request, _ *regions.Table) {
	t, err := a.store.Table(r.PathValue("name"))
	if err != nil {
		reply.Outcome(w, err)
		return
	}
	reply.Data(w, Table{t.Name(), t.Schema(), a.usages(r.Context(), t)[0], a.cluster.Regions(r.Context(), t, false)[t.ID()]})
}

func (a api) createTable(w http.ResponseWriter, r *http.Request, _ *regions.Table) {
	p, err := readPatch(w, r)
	if err != nil {
		reply.Error(w, http.StatusBadRequest, err)
		return
	}
	a.changed(w, r, a.store.CreateTable(r.PathValue("name"), p.alone))
}

func (a api) alterTable(w http.ResponseWriter, r *http.Request, _ *regions.Table) {
	p, err := readPatch(w, r)
	if err != nil {
		reply.Error(w, http.StatusBadRequest, err)
		return
	}
	t, err := a.store.Table(r.PathValue("name"))
	if err != nil {
		reply.Outcome(w, err)
		return
	}
	wanted := t.Schema()
	p.apply(&wanted)
	changesLimits := wanted.Limits != t.Limits()
	if changesLimits {
		if err := a.MayOperate(r); err != nil {
			reply.Error(w, http.StatusForbidden, fmt.Errorf("only an operator may change a table's limits: %w", err))
			return
		}
	}
	a.changed(w, r, a.store.AlterTable(t.Name(), func(s *regions.Schema) {
		limits := s.Limits
		if p.apply(s); !changesLimits { // an operator may have changed them since
			s.Limits = limits
		}
	}))
}

func (a api) dropTable(w http.ResponseWriter, r *http.Request, _ *regions.Table) {
	a.changed(w, r, a.store.DropTable(r.PathValue("name")))
}

// changed answers for a change to the catalog, once it holds on the other servers too.
func (a api) changed(w http.ResponseWriter, r *http.Request, err error) {
	if err == nil {
		a.cluster.AnnounceCatalog(r.Context())
	}
	reply.Outcome(w, err)
}

// A patch is some members of a schema, in JSON.
type patch struct {
	text  []byte
	alone regions.Schema // with every other member at its default
}

func readPatch(w http.ResponseWriter, r *http.Request) (p patch, err error) {
	if p.text, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxSchemaBytes)); err != nil {
		return p, fmt.Errorf("reading a schema of at most %d bytes: %w", maxSchemaBytes, err)
	}
	if len(p.text) == 0 {
		p.text = []byte("{}")
	}
	// Unmarshal refuses text after the value, and only a Decoder refuses unknown members.
	if err = json.Unmarshal(p.text, new(struct{})); err == nil {
		strict := json.NewDecoder(bytes.NewReader(p.text))
		strict.DisallowUnknownFields()
		err = strict.Decode(&p.alone)
	}
	if err != nil {
		return p, fmt.Errorf("invalid schema: %w", err)
	}
	return p, nil
}

// apply changes the members that the patch names. A list of rules replaces the old one.
func (p patch) apply(s *regions.Schema) {
	if p.alone.Rules != nil {
		s.Rules = nil // or a new rule would inherit what it leaves out from the old one in its place
	}
	_ = json.Unmarshal(p.text, s) // readPatch has decoded the same text
}
