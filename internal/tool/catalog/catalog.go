// Package catalog provides the built-in tools that an agent selects by slug. None of them needs an API key.
package catalog

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"roost/internal/knowledge/extract"
	"roost/internal/platform/apperr"
	"roost/internal/tool"
	"roost/internal/tool/shell"
)

// Config holds the URLs of the tools' services. An empty URL selects the public service. The operator sets these URLs, so
// they need no entry in ROOST_ALLOW_HOSTS.
type Config struct {
	WeatherURL   string // ROOST_WEATHER_URL
	GeocodingURL string // ROOST_GEOCODING_URL
	DDGoURL      string // ROOST_DDGO_URL
	ZipcodeURL   string // ROOST_ZIPCODE_URL
	WikipediaURL string // ROOST_WIKIPEDIA_URL; {language} is replaced by the language code

	Contact string           // ROOST_CONTACT: an email address or URL for the User-Agent, as Wikimedia asks
	Now     func() time.Time // nil is time.Now
}

// Entry describes a tool to the user who selects it.
type Entry struct {
	Slug        string `json:"slug"`
	DottedPath  string `json:"dotted_path"`
	Description string `json:"description,omitempty"`
	Category    string `json:"category,omitempty"`
}

// Catalog is the set of built-in tools. It is safe for concurrent use.
type Catalog struct {
	fetcher webFetch
	items   func() []item // sorted by slug; built lazily, so that start-up generates no schemas
}

type item struct {
	tool     tool.Tool
	category string
}

// New returns the catalog. guardedClient and extractor serve web_fetch, whose URLs come from a model.
func New(config Config, guardedClient *http.Client, extractor *extract.Extractor) *Catalog {
	userAgent := "RoostBot/1 (" + cmp.Or(config.Contact, "a self-hosted AI agent server") + ")"
	trustedClient := webClient{&http.Client{CheckRedirect: rejectCrossHostRedirect}, userAgent}
	newService := func(name, setting, configuredURL, defaultURL string) service {
		return service{trustedClient, name, setting, strings.TrimRight(cmp.Or(configuredURL, defaultURL), "/")}
	}
	weatherTool := weather{
		forecasts: newService("Open-Meteo", "ROOST_WEATHER_URL", config.WeatherURL, "https://api.open-meteo.com"),
		geocoder:  newService("Open-Meteo", "ROOST_GEOCODING_URL", config.GeocodingURL, "https://geocoding-api.open-meteo.com"),
	}
	searchTool := ddgo{newService("DuckDuckGo", "ROOST_DDGO_URL", config.DDGoURL, "https://html.duckduckgo.com")}
	zipcodeTool := zipcode{newService("Zippopotam", "ROOST_ZIPCODE_URL", config.ZipcodeURL, "https://api.zippopotam.us")}
	wikipediaTool := wikipedia{newService("Wikipedia", "ROOST_WIKIPEDIA_URL", config.WikipediaURL, "https://{language}.wikipedia.org")}
	fetcher := webFetch{webClient{guardedClient, userAgent}, extractor}
	datetimeTool := datetime{config.Now}
	if datetimeTool.now == nil {
		datetimeTool.now = time.Now
	}
	return &Catalog{fetcher, sync.OnceValue(func() []item {
		return []item{
			{calculatorSpec.Bind(runCalculator), "utility"},
			{datetimeSpec.Bind(datetimeTool.runTool), "utility"},
			{ddgoSpec.Bind(searchTool.runTool), "search"},
			{tool.Tool{Name: shell.Name, Description: shell.Summary}, "utility"},
			{weatherSpec.Bind(weatherTool.runTool), "data"},
			{fetcher.newTool(FetchPolicy{}), "search"},
			{wikipediaSpec.Bind(wikipediaTool.runTool), "search"},
			{zipcodeSpec.Bind(zipcodeTool.runTool), "data"},
		}
	})}
}

// ListEntries lists the tools, sorted by slug.
func (c *Catalog) ListEntries() []Entry {
	var entries []Entry
	for _, it := range c.items() {
		summary, _, _ := strings.Cut(it.tool.Description, "\n") // the remaining lines are instructions for the model
		entries = append(entries, Entry{it.tool.Name, "roost.tools." + it.tool.Name, summary, it.category})
	}
	return entries
}

// SelectTools returns the tools for slugs, deduplicated and sorted by slug (the tool name). An unknown slug is an
// apperr.Invalid. The shell is skipped, since it is built per session. fetchPolicy applies to web_fetch.
func (c *Catalog) SelectTools(slugs []string, fetchPolicy FetchPolicy) ([]tool.Tool, error) {
	var tools []tool.Tool
	var knownSlugs []string
	for _, it := range c.items() {
		knownSlugs = append(knownSlugs, it.tool.Name)
		if slices.Contains(slugs, it.tool.Name) && it.tool.Run != nil {
			if it.tool.Name == webFetchName {
				it.tool = c.fetcher.newTool(fetchPolicy)
			}
			it.tool.Output = tool.PublicOutput
			tools = append(tools, it.tool)
		}
	}
	for _, slug := range slugs {
		if !slices.Contains(knownSlugs, slug) {
			return nil, apperr.Invalid.New("Unknown tool %.80q. The tools are: %s.", slug, strings.Join(knownSlugs, ", "))
		}
	}
	return tools, nil
}
