// Package crashtest injects faults into the real binary: kills at random times, a full disk, and faulty model and MCP
// servers. Its tests need the services tag; see docs/internals/testing.md.
package crashtest
