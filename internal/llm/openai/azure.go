package openai

import (
	"net/url"
	"regexp"
	"strings"
)

var azureHostPattern = regexp.MustCompile(`(?i)\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$`)

// resolveAzureURL returns the root of Azure's v1 API if baseURL is a resource's endpoint or any URL under its /openai, as
// the portal shows them. That API takes the key as a bearer token, and no api-version. Any other baseURL is unchanged.
func resolveAzureURL(baseURL string) (resolved string, isAzure bool) {
	u, err := url.Parse(baseURL)
	if err != nil || !azureHostPattern.MatchString(u.Hostname()) {
		return baseURL, false
	}
	if root, _, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/"); root != "" && root != "openai" {
		return baseURL, false
	}
	u.Path, u.RawQuery = "/openai/v1", ""
	return u.String(), true
}
