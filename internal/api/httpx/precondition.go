package httpx

import "strings"

// IfMatch is the value of an If-Match header that names one version. Its quotes are optional.
type IfMatch string

// ETag returns the version without its quotes, or "" for the wildcard.
func (m IfMatch) ETag() string {
	if m == "*" {
		return ""
	}
	return strings.Trim(string(m), `"`)
}

// CreateOnly is the If-None-Match header of a request that would otherwise create or replace.
type CreateOnly struct {
	IfNoneMatch string `header:"If-None-Match" enum:"*" doc:"With *, the reply is 412 if it already exists."`
}

// IsCreateOnly reports whether the request must not replace an existing resource.
func (c CreateOnly) IsCreateOnly() bool { return c.IfNoneMatch == "*" }
