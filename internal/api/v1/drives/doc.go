// Package drives serves the /v1 routes for a workspace's files, revision history and storage quota.
package drives
