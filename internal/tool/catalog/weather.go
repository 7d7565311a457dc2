package catalog

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/tool"
)

type weatherArgs struct {
	Location string `json:"location" jsonschema:"A town, optionally with its region or country in full: Paris, France"`
	Days     int    `json:"days,omitempty" jsonschema:"Days of forecast, from 1 to 16; 3 by default"`
	Units    string `json:"units,omitempty" jsonschema:"metric (the default) or imperial"`
}

var weatherSpec = tool.Define[weatherArgs]("weather", "Get the current weather and the forecast for a place.")

type weather struct{ forecasts, geocoder service }

// A variable is an Open-Meteo variable name and the label shown to the model.
type variable struct{ name, label string }

var (
	currentVariables = []variable{
		{"temperature_2m", "temperature"}, {"apparent_temperature", "feels like"}, {"relative_humidity_2m", "humidity"},
		{"precipitation", "precipitation"}, {"wind_speed_10m", "wind"},
	}
	dailyVariables = []variable{
		{"temperature_2m_min", "low"}, {"temperature_2m_max", "high"}, {"precipitation_sum", "precipitation"},
		{"precipitation_probability_max", "chance of precipitation"}, {"wind_speed_10m_max", "wind up to"},
	}
)

func (w weather) runTool(ctx context.Context, args weatherArgs) (tool.Result, error) {
	days := cmp.Or(args.Days, 3)
	if days < 1 || days > 16 {
		return tool.Result{}, apperr.Invalid.New("'days' must be from 1 to 16.")
	}
	query := url.Values{
		"current": {joinVariableNames(currentVariables)}, "daily": {joinVariableNames(dailyVariables)},
		"forecast_days": {strconv.Itoa(days)}, "timezone": {"auto"},
	}
	switch strings.ToLower(args.Units) {
	case "", "metric", "celsius":
	case "imperial", "fahrenheit":
		query.Set("temperature_unit", "fahrenheit")
		query.Set("wind_speed_unit", "mph")
		query.Set("precipitation_unit", "inch")
	default:
		return tool.Result{}, apperr.Invalid.New("'units' must be metric or imperial.")
	}
	location, err := w.geocodeLocation(ctx, args.Location)
	if err != nil {
		return tool.Result{}, err
	}
	query.Set("latitude", strconv.FormatFloat(location.Latitude, 'f', -1, 64))
	query.Set("longitude", strconv.FormatFloat(location.Longitude, 'f', -1, 64))
	var f forecast
	if err := w.forecasts.getJSON(ctx, "/v1/forecast", query, &f); err != nil {
		return tool.Result{}, err
	}
	if f.Current["time"] == nil {
		return tool.Result{}, w.forecasts.newFormatError()
	}
	return tool.Result{Output: fmt.Sprintf("Weather in %s (%s time)\n%s\nSource: Open-Meteo.com", location, f.Timezone, f)}, nil
}

func joinVariableNames(variables []variable) string {
	names := []string{"weather_code"}
	for _, v := range variables {
		names = append(names, v.name)
	}
	return strings.Join(names, ",")
}

// forecast contains null for any value that the weather model lacks.
type forecast struct {
	Timezone     string
	Current      map[string]any
	CurrentUnits map[string]string `json:"current_units"`
	Daily        map[string][]any
	DailyUnits   map[string]string `json:"daily_units"`
}

func (f forecast) String() string {
	lines := []string{"Now, " + formatConditions(f.Current, currentVariables, f.CurrentUnits)}
	for i := range f.Daily["time"] {
		day := map[string]any{}
		for name, values := range f.Daily {
			if i < len(values) {
				day[name] = values[i]
			}
		}
		lines = append(lines, formatConditions(day, dailyVariables, f.DailyUnits))
	}
	return strings.Join(lines, "\n")
}

func formatConditions(values map[string]any, variables []variable, units map[string]string) string {
	var parts []string
	if code, ok := values["weather_code"].(float64); ok {
		parts = append(parts, cmp.Or(weatherCodeNames[int(code)], fmt.Sprint("WMO weather code ", code)))
	}
	for _, v := range variables {
		if value := values[v.name]; value != nil {
			parts = append(parts, fmt.Sprintf("%s %v %s", v.label, value, units[v.name]))
		}
	}
	return fmt.Sprintf("%v: %s", values["time"], strings.Join(parts, ", "))
}

// weatherCodeNames names the WMO codes that Open-Meteo uses.
var weatherCodeNames = map[int]string{
	0: "clear", 1: "mainly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 48: "freezing fog",
	51: "light drizzle", 53: "drizzle", 55: "dense drizzle", 56: "light freezing drizzle", 57: "dense freezing drizzle",
	61: "light rain", 63: "rain", 65: "heavy rain", 66: "light freezing rain", 67: "heavy freezing rain",
	71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains",
	80: "light showers", 81: "showers", 82: "violent showers", 85: "light snow showers", 86: "heavy snow showers",
	95: "thunderstorm", 96: "thunderstorm with light hail", 99: "thunderstorm with heavy hail",
}

type geoLocation struct {
	Name, Admin1, Admin2, Country string
	CountryCode                   string `json:"country_code"`
	Latitude, Longitude           float64
}

func (p geoLocation) String() string {
	names := slices.DeleteFunc([]string{p.Name, p.Admin1, p.Country}, func(name string) bool { return name == "" })
	return strings.Join(slices.Compact(names), ", ")
}

// geocodeLocation searches for the name before the first comma, since the geocoder matches only bare names, and filters the
// results by the remainder. It fails rather than return a same-named location in another area.
func (w weather) geocodeLocation(ctx context.Context, location string) (geoLocation, error) {
	name, qualifiers, _ := strings.Cut(location, ",")
	if name = strings.TrimSpace(name); name == "" {
		return geoLocation{}, apperr.Invalid.New("'location' must start with the name of a town.")
	}
	var response struct{ Results []geoLocation }
	if err := w.geocoder.getJSON(ctx, "/v1/search", url.Values{"name": {name}, "count": {"100"}}, &response); err != nil {
		return geoLocation{}, err
	}
	var candidates []string
	for _, p := range response.Results {
		if !slices.ContainsFunc(strings.Split(qualifiers, ","), func(area string) bool { return !p.isInArea(area) }) {
			return p, nil
		}
		if len(candidates) < 8 {
			candidates = append(candidates, p.String())
		}
	}
	if candidates == nil {
		return geoLocation{}, apperr.NotFound.New("No place is called %q. Try the nearest town.", name)
	}
	return geoLocation{}, apperr.NotFound.New("No place matches %q. Did you mean one of: %s?",
		location, strings.Join(candidates, "; "))
}

// isInArea reports whether area is empty, or names the country, region or district of p.
func (p geoLocation) isInArea(area string) bool {
	area = strings.TrimSpace(area)
	fullName := abbreviations[strings.ToUpper(strings.ReplaceAll(area, ".", ""))]
	return area == "" || slices.ContainsFunc([]string{p.Country, p.CountryCode, p.Admin1, p.Admin2}, func(name string) bool {
		return name != "" && (strings.EqualFold(name, area) || name == fullName)
	})
}

// abbreviations maps common region abbreviations to the values that the geocoder reports.
var abbreviations = map[string]string{
	"US": "US", "USA": "US", "UNITED STATES OF AMERICA": "US", "UK": "GB", "UAE": "AE", "NETHERLANDS": "NL",
	"AL": "Alabama", "AK": "Alaska", "AZ": "Arizona", "AR": "Arkansas", "CA": "California", "CO": "Colorado",
	"CT": "Connecticut", "DE": "Delaware", "DC": "District of Columbia", "FL": "Florida", "GA": "Georgia",
	"HI": "Hawaii", "ID": "Idaho", "IL": "Illinois", "IN": "Indiana", "IA": "Iowa", "KS": "Kansas", "KY": "Kentucky",
	"LA": "Louisiana", "ME": "Maine", "MD": "Maryland", "MA": "Massachusetts", "MI": "Michigan", "MN": "Minnesota",
	"MS": "Mississippi", "MO": "Missouri", "MT": "Montana", "NE": "Nebraska", "NV": "Nevada", "NH": "New Hampshire",
	"NJ": "New Jersey", "NM": "New Mexico", "NY": "New York", "NC": "North Carolina", "ND": "North Dakota",
	"OH": "Ohio", "OK": "Oklahoma", "OR": "Oregon", "PA": "Pennsylvania", "RI": "Rhode Island", "SC": "South Carolina",
	"SD": "South Dakota", "TN": "Tennessee", "TX": "Texas", "UT": "Utah", "VT": "Vermont", "VA": "Virginia",
	"WA": "Washington", "WV": "West Virginia", "WI": "Wisconsin", "WY": "Wyoming",
}
