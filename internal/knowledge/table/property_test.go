package table

import (
	"encoding/json/v2"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// A column in any locale's format has the original values, unless it is ambiguous and stays text.
func TestLocalizedNumbersRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	locales := strings.Fields("en de fr de-CH en-IN sv pt-BR pl")
	ambiguousCount, ipv4Pattern := 0, regexp.MustCompile(`\d(\.[12]\d\d){3}`)
	const trialCount = 2000
	for range trialCount {
		printer := message.NewPrinter(language.MustParse(locales[random.IntN(len(locales))]))
		scale, unit := random.IntN(5), []string{"", " €", " kr"}[random.IntN(3)]
		content, expected := "sep=;\nkey;value\n", ""
		for i := range 1 + random.IntN(3) {
			value := float64(random.Int64N(int64(math.Pow10(1+random.IntN(11))))-500) / math.Pow10(scale)
			content += fmt.Sprintf("key %c;%s%s\n", 'a'+i, printer.Sprintf(fmt.Sprintf("%%.%df", scale), value), unit)
			expected += fmt.Sprintf(" / key %c,%s", 'a'+i, formatReal(value))
		}
		dump, warnings := dumpTables(t, "a.csv", content)
		if strings.Contains(dump, "value:TEXT") && (strings.HasPrefix(warnings, "Ambiguous number format") || ipv4Pattern.MatchString(content)) {
			ambiguousCount++
		} else if !strings.HasSuffix(dump, expected) {
			t.Fatalf("%q is read as %q, expected %q", content, dump, expected)
		}
	}
	if ambiguousCount == 0 || ambiguousCount > trialCount/10 {
		t.Errorf("%d of %d columns are ambiguous", ambiguousCount, trialCount)
	}
}

func TestDatesRoundTrip(t *testing.T) {
	for layout, order := range map[string]byte{
		"2006-01-02": 0, "2006/1/2": 0, "2.1.2006": 0, "Mon, 2 Jan 2006": 0, "January 2, 2006": 0, "02-Jan-06": 0,
		"02/01/2006": dayFirst, "1/2/06": monthFirst, "01-02-2006": monthFirst,
	} {
		for day := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == 2024; day = day.AddDate(0, 0, 1) {
			text, expected := day.Format(layout), day.Format(time.DateOnly)
			if d, ok := parseDate(text, order); !ok || d.iso != expected {
				t.Fatalf("parseDate(%q) = %q, expected %q", text, d.iso, expected)
			}
			if d, _ := parseDate(text, 0); d.iso != expected && !d.isAmbiguous {
				t.Fatalf("%q is read as %q without being ambiguous", text, d.iso)
			}
		}
	}
}

func FuzzParseValue(f *testing.F) {
	for _, seed := range []string{"1.234", "($1,234.50)", "1 234,5 €", "1.5e-3%", "01/02/2024 1:05 pm", "7. März 24", "１２"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		point, isNumber := parseNumber(text, '.')
		comma, _ := parseNumber(text, ',')
		if isNumber && (math.IsNaN(point.value) || math.IsInf(point.value, 0) || !point.isAmbiguous && point.value != comma.value) {
			t.Errorf("%q is %+v or %+v", text, point, comma)
		}
		if d, ok := parseDate(text, dayFirst); ok {
			other, _ := parseDate(text, monthFirst)
			if _, err := time.Parse(time.DateOnly, d.iso[:len(time.DateOnly)]); err != nil || d.order != 0 && other.iso != d.iso {
				t.Errorf("%q is %+v or %+v", text, d, other)
			}
		}
	})
}

// Any CSV file's schemas survive storage, and SQLite accepts them.
func FuzzBuildDatabase(f *testing.F) {
	f.Add("T\n\nr,Q1,,Q2\n,a,b,a\nN,1.234,5%,01/02/2024\nS,x,$6,13/02/2024\nTotal,,,\n\n* note")
	f.Add("a;A;;a_2\n1,5;007;true;9e+300\n\n\"x;;;\nb,c,,d,e\n1,2,,x,4\n5,6")
	f.Fuzz(func(t *testing.T, content string) {
		doc, err := extractor.Extract(t.Context(), "a.csv", []byte(content))
		if err != nil {
			if strings.Contains(err.Error(), "panicked") {
				t.Fatal(err)
			}
			return
		}
		schemas, decoded := InferSchemas(doc.Tables), []Schema{}
		encoded, err := json.Marshal(schemas)
		if err != nil || json.Unmarshal(encoded, &decoded) != nil || len(schemas) > 0 && !reflect.DeepEqual(schemas, decoded) {
			t.Fatalf("the schemas %+v are stored as %s: %v", schemas, encoded, err)
		}
		if len(schemas) == 0 {
			return
		}
		if image, err := BuildDatabase(t.Context(), doc.Tables, decoded); err != nil || !IsIntact(image) {
			t.Fatalf("BuildDatabase: %v", err)
		}
	})
}

func FuzzMatchLike(f *testing.F) {
	f.Add("%a_%é", "xaabé")
	f.Add("a%%b_", "ab")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		pattern, text = strings.ToValidUTF8(pattern, ""), strings.ToValidUTF8(text, "")
		oracle := regexp.MustCompile("(?s)^" + strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(pattern)) + "$")
		if actual := matchLike(pattern, text); actual != oracle.MatchString(text) {
			t.Errorf("matchLike(%q, %q) = %t", pattern, text, actual)
		}
	})
}
