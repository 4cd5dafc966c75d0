package promapi

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strconv"

	"github.com/halitedb/halite/query/control"
)

// buildInfo has no "features" member: Grafana would take the server for Mimir.
func buildInfo(c *call) (reply, error) {
	info := map[string]string{
		"version": c.api.opts.Version, "goVersion": runtime.Version(),
		"revision": "", "branch": "", "buildUser": "", "buildDate": "",
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, s := range build.Settings {
			if s.Key == "vcs.revision" {
				info["revision"] = s.Value
			}
		}
	}
	return jsonReply(info)
}

// A QueryList is the data of the reply to /api/v1/status/queries.
type QueryList struct {
	Running []control.Info `json:"running"`
	Slow    []control.Info `json:"slow"`
}

func listQueries(c *call) (reply, error) {
	running, slow := c.api.control.List(c.table.Name())
	return jsonReply(QueryList{running, slow})
}

func killQuery(c *call) (reply, error) {
	id, err := strconv.ParseUint(c.request.PathValue("id"), 10, 64)
	if err != nil {
		return reply{}, invalidParam("id", err)
	}
	if !c.api.control.Kill(c.table.Name(), id) {
		return reply{}, notFound.wrap(fmt.Errorf("no query with id %d is running on table %q", id, c.table.Name()))
	}
	return reply{}, nil
}
