package catalog

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/tool"
)

type wikipediaArgs struct {
	Query    string `json:"query,omitempty" jsonschema:"Words to search for; returns the openings of the best articles"`
	Title    string `json:"title,omitempty" jsonschema:"Instead of query: the title of an article to read in full"`
	Language string `json:"language,omitempty" jsonschema:"The edition's language code, such as de; en by default"`
	Part     int    `json:"part,omitempty" jsonschema:"Which part of a long article to read, from 1"`
}

var wikipediaSpec = tool.Define[wikipediaArgs]("wikipedia", "Search Wikipedia, or read an article.")

// languageCodePattern is strict because the code becomes part of a host name.
var languageCodePattern = regexp.MustCompile(`^([a-z]{2,3}(-[a-z]+)*|simple)$`)

type wikipedia struct{ service }

type article struct {
	Title, Extract, FullURL string
	Index                   int // the rank in a search; pages arrive in another order
	Missing, Invalid        bool
}

func (w wikipedia) runTool(ctx context.Context, args wikipediaArgs) (tool.Result, error) {
	language := strings.ToLower(cmp.Or(args.Language, "en"))
	if !languageCodePattern.MatchString(language) {
		return tool.Result{}, apperr.Invalid.New("'language' must be the code of a Wikipedia edition, such as en or de.")
	}
	w.baseURL = strings.ReplaceAll(w.baseURL, "{language}", language)
	query := url.Values{
		"action": {"query"}, "format": {"json"}, "formatversion": {"2"}, "redirects": {"1"},
		"prop": {"extracts|info"}, "explaintext": {"1"}, "inprop": {"url"},
	}
	switch {
	case strings.ContainsAny(args.Title, "|\x1f"): // the API's separators, which no title contains
		return tool.Result{}, apperr.Invalid.New("'title' must be one article's title.")
	case strings.TrimSpace(args.Title) != "":
		query.Set("titles", args.Title)
	case strings.TrimSpace(args.Query) != "":
		query.Set("generator", "search")
		query.Set("gsrsearch", args.Query)
		query.Set("gsrlimit", "5")
		query.Set("exintro", "1") // without it, only one page gets an extract
	default:
		return tool.Result{}, apperr.Invalid.New("Give 'query' or 'title'.")
	}
	var response struct {
		Query struct{ Pages []article }
		Error struct{ Info string } // sent with status 200
	}
	if err := w.getJSON(ctx, "/w/api.php", query, &response); err != nil {
		return tool.Result{}, err
	}
	if response.Error.Info != "" {
		return tool.Result{}, apperr.Upstream.New("Wikipedia refused the request: %s", response.Error.Info)
	}
	slices.SortFunc(response.Query.Pages, func(a, b article) int { return cmp.Compare(a.Index, b.Index) })
	var texts, links []string
	for _, a := range response.Query.Pages {
		if a.Missing || a.Invalid {
			return tool.Result{}, apperr.NotFound.New("No article has the title %q. Search with 'query'.", args.Title)
		}
		texts = append(texts, fmt.Sprintf("# %s\n%s\n\n%s", a.Title, a.FullURL, strings.TrimSpace(a.Extract)))
		links = append(links, a.FullURL)
	}
	output, err := getTextPart(ctx, cmp.Or(strings.Join(texts, "\n\n"), "No articles match."), args.Part)
	return tool.Result{Output: output, TrustedURLs: links}, err
}
