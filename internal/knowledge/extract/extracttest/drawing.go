package extracttest

import (
	"fmt"
	"html"
	"strings"
)

// BuildRun returns a run of text. format is either attributes or child elements of its properties.
func BuildRun(format, text string) string {
	properties := "<rPr " + format + "/>"
	if strings.HasPrefix(format, "<") {
		properties = "<rPr>" + format + "</rPr>"
	}
	return "<r>" + properties + "<t>" + html.EscapeString(text) + "</t></r>"
}

// BuildTransform returns the position of a shape, given in tenths of an inch.
func BuildTransform(x, y, width, height int) string {
	const unit = 91_440
	return fmt.Sprintf(`<xfrm><off x="%d" y="%d"/><ext cx="%d" cy="%d"/></xfrm>`, x*unit, y*unit, width*unit, height*unit)
}

// BuildTextBox returns a slide's shape with one paragraph, at a position given in tenths of an inch.
func BuildTextBox(x, y, width, height int, text string) string {
	return "<sp><spPr>" + BuildTransform(x, y, width, height) + "</spPr><txBody><p>" + BuildRun("", text) + "</p></txBody></sp>"
}

// BuildChartPoints returns the points of a chart's cache. An empty value is omitted.
func BuildChartPoints(values ...string) string {
	var out strings.Builder
	for i, value := range values {
		if value != "" {
			fmt.Fprintf(&out, `<pt idx="%d"><v>%s</v></pt>`, i, html.EscapeString(value))
		}
	}
	return out.String()
}
