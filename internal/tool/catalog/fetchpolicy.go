package catalog

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
	"roost/internal/tool"
)

// FetchPolicy decides which URLs web_fetch requests without approval. A URL that the model composed can carry whatever
// the model has read, so in a session with private data it needs approval unless its host is in Hosts.
type FetchPolicy struct {
	Hosts       []string             // webFetch.hosts
	AgentTexts  []string             // the agent's prompt and skills, with placeholders unfilled
	GetExposure func() tool.Exposure // nil outside a session
}

type fetchDecision int

const (
	fetchAllowed     fetchDecision = iota
	fetchWithinHosts               // allowed, but redirects must stay within FetchPolicy.Hosts
	fetchNeedsApproval
)

// classifyURL returns the decision for target, which parseFetchURL returned.
func (p FetchPolicy) classifyURL(target *url.URL) fetchDecision {
	if p.GetExposure == nil {
		return fetchAllowed
	}
	exposure := p.GetExposure()
	switch {
	case !exposure.Private || p.trustsURL(exposure, target):
		return fetchAllowed
	case p.allowsHost(target):
		return fetchWithinHosts
	}
	return fetchNeedsApproval
}

func (p FetchPolicy) allowsHost(target *url.URL) bool {
	address := outbound.GetHostPort(target)
	return slices.ContainsFunc(p.Hosts, func(pattern string) bool { return outbound.MatchesHost(pattern, address) })
}

// restrictRedirects returns a copy of client that follows no redirect out of p.Hosts. An open redirect on a listed host
// would otherwise forward a composed URL anywhere.
func (p FetchPolicy) restrictRedirects(client *http.Client) *http.Client {
	restricted := *client
	restricted.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if !p.allowsHost(next.URL) {
			return apperr.Forbidden.New("It redirects to %s, whose host is not in webFetch.hosts; fetch that URL to request approval", next.URL)
		}
		return client.CheckRedirect(next, via)
	}
	return &restricted
}

// trustsURL reports whether target equals a URL from a trusted source, with or without that URL's fragment.
func (p FetchPolicy) trustsURL(exposure tool.Exposure, target *url.URL) bool {
	expected := target.String()
	matchesTarget := func(candidate string) bool {
		u, err := parseFetchURL(candidate)
		if err != nil {
			return false
		}
		withoutFragment, _, _ := strings.Cut(u.String(), "#")
		return u.String() == expected || withoutFragment == expected
	}
	containsTarget := func(text string) bool { return slices.ContainsFunc(tool.FindURLs(text), matchesTarget) }
	return slices.ContainsFunc(exposure.TrustedURLs, matchesTarget) ||
		slices.ContainsFunc(slices.Concat(exposure.UserTexts, p.AgentTexts), containsTarget)
}

var nonPrintableASCII = regexp.MustCompile(`[^!-~]+`)

// parseFetchURL returns the normalized form of text that is compared, shown for approval and requested. Its String is
// printable ASCII, so no character can hide or reorder a part of it.
func parseFetchURL(text string) (*url.URL, error) {
	u, err := outbound.ParseURL(strings.TrimSpace(text))
	if err != nil {
		return nil, err
	}
	u.Host, u.Path = strings.ToLower(u.Host), cmp.Or(u.Path, "/")
	u.RawQuery = nonPrintableASCII.ReplaceAllStringFunc(u.RawQuery, url.PathEscape)
	return u, nil
}

// echoesQuery reports whether a search engine may have built link from query, which the model wrote: query contains
// link, or a parameter of link contains a term of query.
func echoesQuery(link *url.URL, query string) bool {
	const minTermBytes = 4
	normalizeText := func(text string) string {
		if decoded, err := url.QueryUnescape(text); err == nil {
			text = decoded
		}
		return strings.ToLower(text)
	}
	// The operator site: only filters the engine's index.
	terms := slices.DeleteFunc(strings.Fields(query), func(term string) bool { return strings.HasPrefix(term, "site:") })
	_, location, _ := strings.Cut(link.String(), "://")
	if strings.Contains(normalizeText(strings.Join(terms, " ")), normalizeText(strings.TrimSuffix(location, "/"))) {
		return true
	}
	parameters := normalizeText(link.RawQuery)
	return slices.ContainsFunc(terms, func(term string) bool {
		return len(term) >= minTermBytes && strings.Contains(parameters, normalizeText(term))
	})
}
