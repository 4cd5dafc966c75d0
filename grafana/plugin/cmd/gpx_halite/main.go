// Command gpx_halite is the plug-in's back end, which Grafana starts.
package main

import (
	"os"

	"github.com/grafana/grafana-plugin-sdk-go/backend/datasource"
	"github.com/grafana/grafana-plugin-sdk-go/backend/log"

	"github.com/halitedb/halite/grafana/plugin/internal/source"
)

func main() {
	if err := datasource.Manage(source.PluginID, source.New, datasource.ManageOpts{}); err != nil {
		log.DefaultLogger.Error("the plug-in has stopped", "err", err)
		os.Exit(1)
	}
}
