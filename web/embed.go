// Package web holds the web app's build. It is committed, so that Go alone builds Roost.
package web

import "embed"

// Build contains the compiled app under dist/.
//
//go:embed dist
var Build embed.FS
