package main

import (
	"strings"
)

// A section is a row of the dashboard, with its panels.
type section struct {
	title     string
	collapsed bool
	panels    []panel
}

type panel struct {
	title, about, unit string
	isStat             bool // one number, and not a graph
	isStacked          bool
	redFrom            float64 // of a stat, if above 0
	lines              []line
}

// A line is a query. In its expression, {} or the start of {, more} stands for the
// chosen servers, and [] for the window of a rate.
type line struct{ legend, expr string }

func graph(title, unit, about string, lines ...line) panel {
	return panel{title: title, about: about, unit: unit, lines: lines}
}

func stack(title, unit, about string, lines ...line) panel {
	return panel{title: title, about: about, unit: unit, lines: lines, isStacked: true}
}

func stat(title, unit, about, expr string) panel {
	return panel{title: title, about: about, unit: unit, lines: []line{{title, expr}}, isStat: true}
}

func alarm(title, about, expr string) panel {
	p := stat(title, "none", about, expr)
	p.redFrom = 1
	return p
}

// An object is a piece of Grafana's dashboard JSON.
type object = map[string]any

const (
	gridWidth   = 24
	graphWidth  = 8
	graphHeight = 8
	statWidth   = 3
	statHeight  = 4

	servers = `job=~"$job", instance=~"$instance"`
)

var (
	dataSource = object{"type": "prometheus", "uid": "${datasource}"}
	shorthands = strings.NewReplacer("{}", "{"+servers+"}", "{, ", "{"+servers+", ", "[]", "[$__rate_interval]")
)

func dashboard(sections []section) object {
	var l layout
	for _, s := range sections {
		l.add(s)
	}
	return object{
		"uid": "halite", "title": "Halite", "tags": []string{"halite"}, "schemaVersion": 39,
		"description": "Halite's own metrics: ingest, queries, storage, regions and tables.",
		"time":        object{"from": "now-1h", "to": "now"}, "refresh": "30s",
		"graphTooltip": 1, // one crosshair for all graphs
		"links": []object{{
			"type": "link", "title": "Runbook", "icon": "doc", "tooltip": "What to do about each alert", "tags": []string{},
			"url":         "https://github.com/halitedb/halite/blob/main/docs/runbook.md",
			"targetBlank": true, "asDropdown": false, "includeVars": false, "keepTime": false,
		}},
		"templating": object{"list": []object{
			{"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus", "current": object{"text": "Halite", "value": "halite"}},
			variable("job", "Job", "label_values(halite_build_info, job)"),
			variable("instance", "Server", `label_values(halite_build_info{job=~"$job"}, instance)`),
			variable("table", "Table", "label_values(halite_table_active_series{"+servers+"}, table)"),
		}},
		"panels": l.panels,
	}
}

// variable has no allValue: .* would take in the process_ and go_ metrics of other programs.
func variable(name, label, query string) object {
	return object{
		"type": "query", "name": name, "label": label, "datasource": dataSource, "query": query,
		"multi": true, "includeAll": true, "current": object{"text": "All", "value": "$__all"},
		"refresh": 2, // when the time range changes
		"sort":    1,
	}
}

// A layout numbers panels, and places them from left to right and then downwards.
type layout struct {
	panels       []object
	ids          int
	x, y, bottom int
}

func (l *layout) place(o object, width, height int) object {
	if l.x+width > gridWidth {
		l.x, l.y = 0, l.bottom
	}
	l.ids++
	o["id"], o["gridPos"] = l.ids, object{"x": l.x, "y": l.y, "w": width, "h": height}
	l.x, l.bottom = l.x+width, max(l.bottom, l.y+height)
	return o
}

func (l *layout) add(s section) {
	row := l.place(object{"type": "row", "title": s.title, "collapsed": s.collapsed, "panels": []object{}}, gridWidth, 1)
	var members []object
	for _, p := range s.panels {
		if p.isStat {
			members = append(members, l.place(p.asStat(), statWidth, statHeight))
		} else {
			members = append(members, l.place(p.asGraph(), graphWidth, graphHeight))
		}
	}
	if l.panels = append(l.panels, row); s.collapsed {
		row["panels"] = members
	} else {
		l.panels = append(l.panels, members...)
	}
}

func (p panel) as(kind string, defaults, options object) object {
	var targets []object
	for i, l := range p.lines {
		targets = append(targets, object{
			"refId": string(rune('A' + i)), "datasource": dataSource, "legendFormat": l.legend,
			"expr": shorthands.Replace(l.expr), "instant": p.isStat, "range": !p.isStat,
		})
	}
	defaults["unit"] = p.unit
	return object{
		"type": kind, "title": p.title, "description": p.about, "datasource": dataSource, "targets": targets,
		"fieldConfig": object{"defaults": defaults, "overrides": []object{}}, "options": options,
	}
}

func (p panel) asStat() object {
	steps := []object{{"color": "text", "value": nil}}
	if p.redFrom > 0 {
		steps = []object{{"color": "green", "value": nil}, {"color": "red", "value": p.redFrom}}
	}
	return p.as("stat",
		object{"color": object{"mode": "thresholds"}, "thresholds": object{"mode": "absolute", "steps": steps}},
		object{"graphMode": "none", "colorMode": "value", "reduceOptions": object{"calcs": []string{"lastNotNull"}}})
}

func (p panel) asGraph() object {
	style := object{"fillOpacity": 8, "showPoints": "never"}
	if p.isStacked {
		style["fillOpacity"], style["stacking"] = 35, object{"mode": "normal"}
	}
	if p.unit == "percentunit" {
		style["axisSoftMax"] = 1
	}
	return p.as("timeseries",
		object{"min": 0, "color": object{"mode": "palette-classic"}, "custom": style},
		object{"legend": object{"showLegend": true, "displayMode": "list", "placement": "bottom"}, "tooltip": object{"mode": "multi", "sort": "desc"}})
}
