package opentsdb

import (
	"net/http"

	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/tsdb/sample"
)

// assign serves /api/uid/assign. A name that fails does not hold up the others.
func assign(c *call) (reply, error) {
	r := struct{ Metric, Tagk, Tagv []text }{textsOf(c.list("metric")), textsOf(c.list("tagk")), textsOf(c.list("tagv"))}
	if c.hasBody() {
		if err := c.decode(&r); err != nil {
			return reply{}, err
		}
	}
	status, fields := http.StatusOK, map[string]map[string]string{}
	fail := func(name notes.Name, message string) {
		field := name.Kind.String() + "_errors"
		if status = http.StatusBadRequest; fields[field] == nil {
			fields[field] = map[string]string{}
		}
		fields[field][name.Text] = message
	}
	var names []notes.Name
	for kind, texts := range [notes.NumKinds][]text{r.Metric, r.Tagk, r.Tagv} {
		for _, t := range texts {
			name := notes.Name{Kind: notes.Kind(kind), Text: string(t)}
			if err := c.api.Alphabet.Check(name.Kind.String(), []byte(t)); err != nil {
				fail(name, err.Error())
			} else {
				names = append(names, name)
			}
		}
		if len(texts) > 0 {
			fields[notes.Kind(kind).String()] = map[string]string{}
		}
	}
	if len(fields) == 0 {
		return reply{}, badRequest("Missing values to assign UIDs: give metric, tagk or tagv")
	}
	if err := c.start("assign", "", sample.AllTime()); err != nil {
		return reply{}, err
	}
	assigned, err := notes.Assign(c.ctx, c.table, names)
	for i, a := range assigned {
		if a.IsNew {
			fields[names[i].Kind.String()][names[i].Text] = a.UID.String()
		} else {
			fail(names[i], "Name already exists with UID: "+a.UID.String())
		}
	}
	return reply{status: status, value: fields}, err
}
