package opentsdb

import (
	"cmp"
	"net/http"
	"time"

	"github.com/halitedb/halite/query/opentsdb/notes"
	"github.com/halitedb/halite/query/opentsdb/protocol"
	"github.com/halitedb/halite/tsdb/sample"
)

// A spelledAnnotation has nil for the contents that were not given.
type spelledAnnotation struct {
	TSUID       text            `json:"tsuid"`
	StartTime   text            `json:"startTime"`
	EndTime     *text           `json:"endTime"`
	Description *text           `json:"description"`
	Notes       *text           `json:"notes"`
	Custom      map[string]text `json:"custom"`
}

// annotationTime returns seconds, or milliseconds if that is what was given.
func (c *call) annotationTime(spelled text) (int64, error) {
	var n integer
	if n.parse(string(spelled)) == nil && 0 <= n && n <= maxMillis {
		return int64(n), nil
	}
	millis, err := parseTime(string(spelled), c.now, time.Local)
	return millis / 1000, refuse(err)
}

func (c *call) editOf(a *spelledAnnotation) (e notes.Edit, err error) {
	if a.TSUID != "" {
		if e.TSUID, err = notes.ParseTSUID(string(a.TSUID)); err != nil {
			return e, refuse(err)
		}
	}
	if e.StartTime, err = c.annotationTime(a.StartTime); err != nil {
		return e, err
	} else if e.StartTime == 0 {
		return e, badRequest("Missing start time")
	}
	if a.EndTime != nil {
		e.Fields |= notes.EndTime
		e.EndTime, err = c.annotationTime(*a.EndTime)
	}
	if a.Description != nil {
		e.Fields, e.Description = e.Fields|notes.Description, string(*a.Description)
	}
	if a.Notes != nil {
		e.Fields, e.Notes = e.Fields|notes.Notes, string(*a.Notes)
	}
	if a.Custom != nil {
		e.Fields, e.Custom = e.Fields|notes.Custom, map[string]string{}
		for key, value := range a.Custom {
			e.Custom[key] = string(value)
		}
	}
	return e, err
}

// startAnnotation reads a call about one annotation, and waits for its turn.
func (c *call) startAnnotation() (notes.Edit, error) {
	optional := func(name string) *text {
		if c.params.Has(name) {
			return new(text(c.params.Get(name)))
		}
		return nil
	}
	a := spelledAnnotation{
		TSUID: text(c.params.Get("tsuid")), StartTime: text(c.params.Get("start_time")),
		EndTime: optional("end_time"), Description: optional("description"), Notes: optional("notes"),
	}
	if c.hasBody() {
		if err := c.decode(&a); err != nil {
			return notes.Edit{}, err
		}
	}
	e, err := c.editOf(&a)
	if err != nil {
		return e, err
	}
	return e, c.start("annotation", string(e.TSUID), sample.AllTime())
}

func getAnnotation(c *call) (reply, error) {
	e, err := c.startAnnotation()
	if err != nil {
		return reply{}, err
	}
	found, err := notes.ScopeOf(&e.Annotation).Annotations(c.ctx, c.table)
	if err != nil || len(found) == 0 {
		return reply{}, cmp.Or(err, protocol.Errorf(http.StatusNotFound, "Unable to locate annotation in storage"))
	}
	return answerWith(found[0])
}

// annotate stores edits: POST merges their fields into what is there, and PUT replaces that.
func (c *call) annotate(edits []notes.Edit) ([]notes.Annotation, error) {
	var tsuids []text
	for i := range edits {
		if edits[i].TSUID != "" {
			tsuids = append(tsuids, text(edits[i].TSUID))
		}
		if c.request.Method == http.MethodPut {
			edits[i].Fields = notes.AllFields
		}
	}
	// One that is unknown now would later be given to some other series.
	if _, err := c.resolve(tsuids, http.StatusBadRequest); err != nil {
		return nil, err
	}
	stored, err := notes.Annotate(c.ctx, c.table, edits)
	if !c.api.MayRead(c.request) { // the fields that an edit leaves alone are someone else's
		for i := range stored {
			stored[i] = edits[i].Annotation
		}
	}
	return stored, err
}

func putAnnotation(c *call) (reply, error) {
	e, err := c.startAnnotation()
	if err != nil || e.Fields == 0 {
		return reply{status: http.StatusNotModified}, err
	}
	stored, err := c.annotate([]notes.Edit{e})
	if err != nil {
		return reply{}, err
	}
	return answerWith(stored[0])
}

func putAnnotations(c *call) (reply, error) {
	var spelled []spelledAnnotation
	if err := c.decode(&spelled); err != nil {
		return reply{}, err
	}
	var edits []notes.Edit
	for i := range spelled {
		e, err := c.editOf(&spelled[i])
		if err != nil {
			return reply{}, err
		} else if e.Fields != 0 {
			edits = append(edits, e)
		}
	}
	if err := c.start("annotation", "", sample.AllTime()); err != nil {
		return reply{}, err
	}
	stored, err := c.annotate(edits)
	return reply{status: http.StatusOK, value: append([]notes.Annotation{}, stored...)}, err
}

func deleteAnnotation(c *call) (reply, error) {
	e, err := c.startAnnotation()
	if err == nil {
		_, err = notes.ScopeOf(&e.Annotation).Delete(c.ctx, c.table)
	}
	return reply{status: http.StatusNoContent}, err
}

func listAnnotations(c *call) (reply, error) {
	within, err := c.startQuery("annotation", &timeSpan{Start: text(c.params.Get("start_time")), End: text(c.params.Get("end_time"))})
	if err != nil {
		return reply{}, err
	}
	found, err := notes.Scope{Range: within, TSUIDs: []notes.TSUID{""}}.Annotations(c.ctx, c.table)
	return reply{status: http.StatusOK, value: append([]notes.Annotation{}, found...)}, err
}

func deleteAnnotations(c *call) (_ reply, err error) {
	r := struct {
		StartTime    text   `json:"startTime"`
		EndTime      text   `json:"endTime"`
		TSUIDs       []text `json:"tsuids"`
		Global       flag   `json:"global"`
		TotalDeleted int    `json:"totalDeleted"`
	}{text(c.params.Get("start_time")), text(c.params.Get("end_time")), textsOf(c.list("tsuids")), flag(c.params.Has("global")), 0}
	if c.hasBody() {
		if err := c.decode(&r); err != nil {
			return reply{}, err
		}
	}
	var scope notes.Scope
	if scope.TSUIDs, err = parseTSUIDs(r.TSUIDs); err != nil {
		return reply{}, err
	}
	if r.Global {
		scope.TSUIDs = append(scope.TSUIDs, "")
	}
	if len(scope.TSUIDs) == 0 {
		return reply{}, badRequest("Missing the TSUIDs or global annotations flag")
	}
	if scope.Range, err = c.startQuery("annotation", &timeSpan{Start: r.StartTime, End: r.EndTime}); err != nil {
		return reply{}, err
	}
	r.TotalDeleted, err = scope.Delete(c.ctx, c.table)
	return reply{status: http.StatusOK, value: r}, err
}
