package catalog

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"roost/internal/platform/apperr"
	"roost/internal/platform/outbound"
	"roost/internal/tool"
)

type ddgoArgs struct {
	Query  string `json:"query" jsonschema:"What to search for"`
	Region string `json:"region,omitempty" jsonschema:"A country and language such as us-en or de-de; none by default"`
}

var ddgoSpec = tool.Define[ddgoArgs]("ddgo", "Search the web with DuckDuckGo.\nReturns titles, links and snippets.")

const maxWebResults = 10

// ddgo scrapes DuckDuckGo's HTML-only page, since there is no API for web results.
type ddgo struct{ service }

func (d ddgo) runTool(ctx context.Context, args ddgoArgs) (tool.Result, error) {
	if strings.TrimSpace(args.Query) == "" {
		return tool.Result{}, apperr.Invalid.New("'query' is empty.")
	}
	r, err := d.sendRequest(ctx, "/html/", url.Values{"q": {args.Query}, "kl": {cmp.Or(args.Region, "wt-wt")}})
	if err != nil {
		return tool.Result{}, err
	}
	page, err := html.Parse(bytes.NewReader(r.body))
	if err != nil {
		return tool.Result{}, d.newFormatError()
	}
	results, links := parseWebResults(page)
	switch {
	case r.status == http.StatusAccepted || r.status == http.StatusForbidden || findByClass(page, "anomaly-modal__title") != nil:
		return tool.Result{}, apperr.RateLimited.New(
			"DuckDuckGo is rate-limiting this server or wants a CAPTCHA solved, so no search was made. Try again later.")
	case r.status != http.StatusOK:
		return tool.Result{}, d.newStatusError(r)
	case len(results) > 0:
		links = slices.DeleteFunc(links, func(link string) bool {
			u, err := parseFetchURL(link)
			return err != nil || echoesQuery(u, args.Query)
		})
		return tool.Result{Output: strings.Join(results, "\n\n"), TrustedURLs: links}, nil
	case findByClass(page, "no-results") != nil || findByClass(page, "result--no-result") != nil:
		return tool.Result{Output: "No results."}, nil
	}
	return tool.Result{}, d.newFormatError()
}

func parseWebResults(page *html.Node) (results, links []string) {
	for node := range page.Descendants() {
		if len(results) == maxWebResults || !hasClass(node, "result") || hasClass(node, "result--ad") {
			continue
		}
		title := findByClass(node, "result__a")
		if title == nil {
			continue
		}
		link := getAttribute(title, "href")
		if u, err := url.Parse(link); err == nil && u.Path == "/l/" { // DuckDuckGo's redirect
			link = cmp.Or(u.Query().Get("uddg"), link)
		}
		if _, err := outbound.ParseURL(link); err == nil {
			snippet := getTextContent(findByClass(node, "result__snippet"))
			results = append(results, fmt.Sprintf("%d. %s\n%s\n%s", len(results)+1, getTextContent(title), link, snippet))
			links = append(links, link)
		}
	}
	return results, links
}

func findByClass(root *html.Node, class string) *html.Node {
	for node := range root.Descendants() {
		if hasClass(node, class) {
			return node
		}
	}
	return nil
}

func hasClass(node *html.Node, class string) bool {
	return slices.Contains(strings.Fields(getAttribute(node, "class")), class)
}

func getAttribute(node *html.Node, key string) string {
	for _, a := range node.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

func getTextContent(root *html.Node) string {
	if root == nil {
		return ""
	}
	var text strings.Builder
	for node := range root.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}
