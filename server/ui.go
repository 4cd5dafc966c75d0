package server

import "github.com/halitedb/halite/web"

// uiRoutes need no store, so a page that is opened early can wait for the server to start.
func uiRoutes() []route {
	site := web.Embedded()
	return []route{{"GET /{$}", public, site.Page}, {"GET /assets/{file}", public, site.Assets()}}
}
