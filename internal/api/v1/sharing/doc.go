// Package sharing serves the /v1 routes for shares, replicas and the marketplace.
package sharing
