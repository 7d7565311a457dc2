package catalog

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"roost/internal/platform/apperr"
	"roost/internal/tool"
)

type zipcodeArgs struct {
	Code    string `json:"code,omitempty" jsonschema:"The postal code to look up"`
	Country string `json:"country,omitempty" jsonschema:"A two-letter country code; US by default"`
	City    string `json:"city,omitempty" jsonschema:"Instead of code: the town whose postal codes to list"`
	State   string `json:"state,omitempty" jsonschema:"With city: the abbreviation of its state or region, such as MA"`
}

var zipcodeSpec = tool.Define[zipcodeArgs]("zipcode",
	"Find the place for a postal code, or the postal codes of a town.\n"+
		"For Canada and Britain give only the first part of the code.")

type zipcode struct{ service }

// postalFields appear at the top level of a response if all its locations share them, and otherwise in each location.
type postalFields struct {
	Code                                string `json:"post code"`
	Name                                string `json:"place name"`
	State, Country, Latitude, Longitude string
}

func (z zipcode) runTool(ctx context.Context, args zipcodeArgs) (tool.Result, error) {
	country := strings.ToLower(cmp.Or(args.Country, "us"))
	if len(country) != 2 {
		return tool.Result{}, apperr.Invalid.New("'country' must be a two-letter code, such as US or DE.")
	}
	segments := []string{country, args.Code}
	if args.Code == "" {
		segments = []string{country, args.State, args.City}
	} else if country == "us" {
		segments[1], _, _ = strings.Cut(args.Code, "-") // ZIP+4
	}
	var path strings.Builder
	for _, segment := range segments {
		if strings.Trim(segment, ". ") == "" { // only dots would be a relative path segment
			return tool.Result{}, apperr.Invalid.New("Give 'code', or both 'city' and 'state'.")
		}
		path.WriteString("/" + url.PathEscape(strings.TrimSpace(segment)))
	}
	r, err := z.sendRequest(ctx, path.String(), nil)
	if err != nil {
		return tool.Result{}, err
	}
	if r.status == http.StatusNotFound {
		return tool.Result{}, apperr.NotFound.New("Zippopotam has no entry for %q.", strings.Join(segments, " "))
	}
	var response struct {
		postalFields
		Places []postalFields
	}
	if err := z.decodeResponse(r, &response); err != nil {
		return tool.Result{}, err
	}
	if len(response.Places) == 0 {
		return tool.Result{}, z.newFormatError()
	}
	var lines []string
	for _, p := range response.Places {
		lines = append(lines, fmt.Sprintf("%s: %s (latitude %s, longitude %s)", cmp.Or(p.Code, response.Code),
			geoLocation{Name: p.Name, Admin1: cmp.Or(p.State, response.State), Country: response.Country}, p.Latitude, p.Longitude))
	}
	return tool.Result{Output: strings.Join(lines, "\n")}, nil
}
