package catalog

import (
	"compress/gzip"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"roost/internal/knowledge/extract"
	"roost/internal/knowledge/extract/extracttest"
	"roost/internal/platform/apperr"
	"roost/internal/platform/jsonopt"
	"roost/internal/platform/outbound"
)

func TestMain(m *testing.M) {
	extract.ServeIfChild()
	os.Exit(m.Run())
}

// fixture is a catalog whose services all use one loopback handler.
type fixture struct {
	*Catalog
	t   *testing.T
	url string
}

func newFixture(t *testing.T, handler http.HandlerFunc) fixture {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	guardedClient, err := outbound.New([]string{server.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	return fixture{New(Config{
		WeatherURL: server.URL, GeocodingURL: server.URL + "/", DDGoURL: server.URL, ZipcodeURL: server.URL,
		WikipediaURL: server.URL + "/{language}", Contact: "ops@example.com",
		Now: func() time.Time { return time.Date(2025, 3, 8, 17, 0, 0, 0, time.UTC) },
	}, guardedClient, extracttest.New(t)), t, server.URL}
}

// callTool returns a tool's output, or "error: " followed by the error's kind and message.
func (f fixture) callTool(slug, args string) string {
	f.t.Helper()
	tools, err := f.SelectTools([]string{slug}, FetchPolicy{})
	if err != nil {
		f.t.Fatal(err)
	}
	result, err := tools[0].Run(f.t.Context(), jsontext.Value(strings.ReplaceAll(args, "BASE", f.url)))
	if err != nil {
		return fmt.Sprintf("error: %s: %v", apperr.KindOf(err), err)
	}
	return result.Output
}

// assertOutputs calls slug with each key of cases, and checks that the output contains the value.
func (f fixture) assertOutputs(slug string, cases map[string]string) {
	f.t.Helper()
	for args, expected := range cases {
		if actual := f.callTool(slug, args); !strings.Contains(actual, expected) {
			f.t.Errorf("%s %s\n     got %.600q\nexpected %q", slug, args, actual, expected)
		}
	}
}

func TestEntriesAndTools(t *testing.T) {
	f := newFixture(t, http.NotFound)
	var slugs []string
	for _, e := range f.ListEntries() {
		slugs = append(slugs, e.Slug)
	}
	if !slices.IsSorted(slugs) || len(slugs) != 8 {
		t.Errorf("slugs = %v", slugs)
	}
	actual, _ := json.Marshal(f.ListEntries()[2], jsonopt.Stable)
	if expected := `{"slug":"ddgo","dotted_path":"roost.tools.ddgo","description":"Search the web with DuckDuckGo.",` +
		`"category":"search"}`; string(actual) != expected {
		t.Errorf("entry = %s", actual)
	}
	if tools, err := f.SelectTools([]string{"weather", "ddgo", "shell", "weather"}, FetchPolicy{}); err != nil || len(tools) != 2 || tools[1].Name != "weather" {
		t.Errorf("%d tools, %v", len(tools), err)
	}
	_, err := f.SelectTools([]string{"ddgo", "wether"}, FetchPolicy{})
	if apperr.KindOf(err) != apperr.Invalid || !strings.Contains(err.Error(), `"wether". The tools are: calculator, `) {
		t.Errorf("unknown slug: %v", err)
	}
	f.assertOutputs("calculator", map[string]string{`{"expression":"0.1+0.7"}`: "0.8", `{}`: "invalid arguments"})
}

func TestWeather(t *testing.T) {
	newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		switch q := r.URL.Query(); {
		case r.URL.Path == "/v1/search" && q.Get("name") == "Paris":
			_, _ = io.WriteString(w, `{"results":[
				{"name":"Paris","latitude":33.66,"longitude":-95.55,"country_code":"US","country":"United States","admin1":"Texas"},
				{"name":"Paris","latitude":48.85,"longitude":2.35,"country_code":"FR","country":"France","admin1":"Île-de-France"}]}`)
		case r.URL.Path == "/v1/search":
			_, _ = io.WriteString(w, `{"generationtime_ms":0.5}`)
		case r.URL.Path != "/v1/forecast" || q.Get("timezone") != "auto" || q.Get("forecast_days") != "3":
			http.Error(w, `{"error":true,"reason":"Out of range"}`, http.StatusBadRequest)
		default:
			unit := map[string]string{"": "°C", "fahrenheit": "°F"}[q.Get("temperature_unit")]
			fmt.Fprintf(w, `{"timezone":"Europe/Paris","current_units":{"temperature_2m":%q},
				"current":{"time":"2025-03-08T18:00","weather_code":3,"temperature_2m":%s},
				"daily_units":{"temperature_2m_max":%[1]q},
				"daily":{"time":["2025-03-08","2025-03-09"],"weather_code":[0,63],"temperature_2m_min":[null,null],
				"temperature_2m_max":[9,0]}}`, unit, q.Get("latitude"))
		}
	}).assertOutputs("weather", map[string]string{
		`{"location":"Paris, France"}`: "Paris, Île-de-France, France (Europe/Paris time)\n" +
			"Now, 2025-03-08T18:00: overcast, temperature 48.85 °C\n2025-03-08: clear, high 9 °C\n2025-03-09: rain, high 0 °C\n",
		`{"location":"Paris, TX, U.S.A.","units":"imperial"}`: "temperature 33.66 °F",
		`{"location":"Paris, Peru"}`:                          "Did you mean one of: Paris, Texas, United States; Paris, Île",
		`{"location":"Nowhere&count=1"}`:                      `No place is called "Nowhere&count=1"`,
		`{"location":"Paris","days":16}`:                      "(ROOST_WEATHER_URL) answered HTTP 400: Out of range",
		`{"location":"Paris","days":17}`:                      "'days' must be",
	})
}

func TestWebSearch(t *testing.T) {
	f := newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.PostFormValue("q") {
		case "owls & hawks":
			_, _ = io.WriteString(w, `
				<div class="result result--ad"><a class="result__a" href="https://ad.example/">Buy</a></div>
				<div class="result web-result"><h2><a class="result__a"
					href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fexample.com%2F%3Fa%3D1&amp;rut=0">Owls &amp;
					hawks</a></h2><a class="result__snippet">All <b>owls</b> hunt.</a></div>
				<div class="result"><a class="result__a" href="https://example.org/">Hawks</a></div>`)
		case "none":
			_, _ = io.WriteString(w, `<div class="result result--no-result"><span class="no-results">No results.</span></div>`)
		case "challenge":
			_, _ = io.WriteString(w, `<div class="anomaly-modal__title">Are you human?</div>`)
		case "accepted":
			w.WriteHeader(http.StatusAccepted)
		case "busy":
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	expected := "1. Owls & hawks\nhttps://example.com/?a=1\nAll owls hunt.\n\n2. Hawks\nhttps://example.org/\n"
	f.assertOutputs("ddgo", map[string]string{
		`{"query":"owls & hawks"}`: expected,
		`{"query":"none"}`:         "No results.",
		`{"query":"challenge"}`:    "rate_limited: DuckDuckGo is rate-limiting this server or wants a CAPTCHA",
		`{"query":"accepted"}`:     "rate_limited",
		`{"query":"busy"}`:         "rate_limited",
		`{"query":"redesigned"}`:   "a form that Roost does not know",
	})
}

func TestZipcode(t *testing.T) {
	otherServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("expected no redirect to another host") }))
	defer otherServer.Close()
	newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.RequestURI {
		case "/us/05401":
			_, _ = io.WriteString(w, `{"post code":"05401","country":"United States",
				"places":[{"place name":"Burlington","state":"Vermont","latitude":"44.5","longitude":"-73.2"}]}`)
		case "/us/VT/Essex%20Junction":
			_, _ = io.WriteString(w, `{"country":"United States","state":"Vermont",
				"places":[{"place name":"Essex Junction","post code":"05452","latitude":"44.5","longitude":"-73.1"}]}`)
		case "/us/moved":
			http.Redirect(w, r, otherServer.URL, http.StatusFound)
		default:
			http.Error(w, "{}", http.StatusNotFound)
		}
	}).assertOutputs("zipcode", map[string]string{
		`{"code":"05401-1234"}`:                  "05401: Burlington, Vermont, United States (latitude 44.5, longitude -73.2)",
		`{"city":"Essex Junction","state":"VT"}`: "05452: Essex Junction, Vermont, United States",
		`{"code":"VT/Essex Junction"}`:           "not_found",
		`{"code":".."}`:                          "Give 'code'",
		`{"city":"Essex"}`:                       "Give 'code'",
		`{"code":"1","country":"France"}`:        "two-letter",
		`{"code":"moved"}`:                       "It redirects to",
	})
}

func TestWikipedia(t *testing.T) {
	newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		q := r.URL.Query()
		if r.UserAgent() != "RoostBot/1 (ops@example.com)" || q.Get("formatversion") != "2" {
			t.Errorf("request %s from %s", r.URL, r.UserAgent())
		}
		switch {
		case r.URL.Path == "/de/w/api.php" && q.Get("gsrsearch") == "Eule" && q.Has("exintro"):
			_, _ = io.WriteString(w, `{"query":{"pages":[{"title":"Uhu","index":2,"extract":"Groß.","fullurl":"u2"},
				{"title":"Eulen","index":1,"extract":"Vögel.","fullurl":"u1"}]}}`)
		case r.URL.Path == "/en/w/api.php" && q.Get("titles") == "Owl" && !q.Has("exintro"):
			fmt.Fprintf(w, `{"query":{"pages":[{"title":"Owl","extract":"%sThe end."}]}}`, strings.Repeat("x", maxPartBytes))
		case q.Has("titles"):
			_, _ = io.WriteString(w, `{"query":{"pages":[{"title":"Nope","missing":true}]}}`)
		case q.Get("gsrsearch") == "busy":
			_, _ = io.WriteString(w, `{"error":{"code":"busy","info":"Search is too busy."}}`)
		default:
			_, _ = io.WriteString(w, `{"batchcomplete":true}`)
		}
	}).assertOutputs("wikipedia", map[string]string{
		`{"query":"Eule","language":"DE"}`:  "# Eulen\nu1\n\nVögel.\n\n# Uhu",
		`{"title":"Owl"}`:                   "[Part 1 of 2. Call again with part=2",
		`{"title":"Owl","part":2}`:          "The end.",
		`{"title":"Nope"}`:                  "not_found",
		`{"query":"busy"}`:                  "Search is too busy.",
		`{"query":"zzz"}`:                   "No articles match.",
		`{"query":"x","language":"a.b/c#"}`: "'language' must be",
		`{}`:                                "Give 'query' or 'title'.",
	})
}

func TestWebFetch(t *testing.T) {
	blockedServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("expected the outbound guard to block the request") }))
	defer blockedServer.Close()
	newFixture(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/page":
			w.Header().Set("Content-Type", "text/html; charset=iso-8859-1")
			_, _ = io.WriteString(w, "<p>Caf\xe9<script>hidden()</script> open</p>")
		case "/paper":
			_, _ = w.Write(extracttest.BuildPDF("First page", "Second page"))
		case "/data":
			_, _ = io.WriteString(w, `{"a":"<b>"}`)
		case "/binary":
			_, _ = w.Write(make([]byte, 100))
		case "/bomb":
			w.Header().Set("Content-Encoding", "gzip")
			zipped := gzip.NewWriter(w)
			_, _ = zipped.Write(make([]byte, maxBodyBytes+1))
			_ = zipped.Close()
		case "/away":
			http.Redirect(w, r, blockedServer.URL, http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}).assertOutputs("web_fetch", map[string]string{
		`{"url":"BASE/page"}`:                 "Café open",
		`{"url":"BASE/paper"}`:                "[Page 2]\n\nSecond page",
		`{"url":"BASE/data"}`:                 `{"a":"<b>"}`,
		`{"url":"BASE/data","part":2}`:        "There is no part 2",
		`{"url":"BASE/binary"}`:               "/binary: The file is binary",
		`{"url":"BASE/bomb"}`:                 "over the limit of 10 MiB",
		`{"url":"BASE/gone?key=SECRET"}`:      "/gone answered HTTP 404",
		`{"url":"BASE/away"}`:                 "ROOST_ALLOW_HOSTS",
		`{"url":"` + blockedServer.URL + `"}`: "ROOST_ALLOW_HOSTS",
		`{"url":"file:///nothing/there"}`:     "starts with http://",
	})
}

func TestPartsConcatenateToOriginalText(t *testing.T) {
	text, joined := "a"+strings.Repeat("語", maxPartBytes), ""
	for n := 1; n <= 4; n++ {
		part, err := getTextPart(t.Context(), text, n)
		if err != nil || !utf8.ValidString(part) {
			t.Fatalf("part %d is invalid: %v", n, err)
		}
		part, _, _ = strings.Cut(part, "\n\n[Part")
		joined += part
	}
	if joined != text {
		t.Error("expected the concatenated parts to equal the text")
	}
}

func TestDatetime(t *testing.T) {
	newFixture(t, http.NotFound).assertOutputs("datetime", map[string]string{
		`{}`:                             "2025-03-08T17:00:00Z (Saturday, ISO week 10, UTC)",
		`{"to_timezone":"Asia/Kolkata"}`: "That is 2025-03-08T22:30:00+05:30",
		// Daylight saving time starts in New York that night.
		`{"timezone":"America/New_York","add_days":1}`:                               "2025-03-09T12:00:00-04:00",
		`{"timezone":"America/New_York","add_hours":24}`:                             "2025-03-09T13:00:00-04:00",
		`{"time":"2025-03-09","until":"2025-03-10","timezone":"America/New_York"}`:   "1 calendar days later (23 h 0 min",
		`{"time":"2025-11-02T06:30:00Z","timezone":"America/New_York","add_days":0}`: "01:30:00-05:00",
		`{"time":"2024-01-31 09:15","add_months":1}`:                                 "2024-02-29T09:15:00Z",
		`{"time":"2024-02-29","add_years":-1}`:                                       "2023-02-28",
		`{"time":"2000-01-01","until":"1600-01-01"}`:                                 "146097 calendar days earlier",
		`{"add_years":9000}`:       "outside the years",
		`{"time":"2025-02-30"}`:    "is not a date",
		`{"timezone":"Mars/Base"}`: "Unknown time zone",
	})
}
