package calc

import (
	"strings"
	"testing"

	"roost/internal/platform/apperr"
)

var validCases = map[string]string{
	"0.1 + 0.2":                "0.3",
	"2**100 + 1":               "1267650600228229401496703205377",
	"25!":                      "15511210043330985984000000",
	"(1250.50 - 200) * 1.07^3": "1286.9076715",
	"1/3":                      "1/3 ≈ 0.333333333333333",
	"1/3*3":                    "1",
	"010 + 1.5E3 + .5 + 1.":    "1511.5",
	"10 - 4 - 3":               "3",
	"8 ÷ 4 × 2":                "4",
	"-2^2":                     "-4",
	"2^3^2":                    "512",
	"(-2)^-3":                  "-0.125",
	"-7 % 3":                   "2",
	"5.5 % 2":                  "1.5",
	"round(2.675, 2)":          "2.68",
	"round(-2.5)":              "-3",
	"round(1250, -2)":          "1300",
	"floor(-1.5)*ceil(2.1)":    "-6",
	"max(1, abs(-3), 2)":       "3",
	"min(4, 0.5)":              "0.5",
	"sqrt(2.25)":               "1.5",
	"sqrt(2)":                  "≈ 1.4142135623731",
	"9^0.5":                    "≈ 3",
	"sin(pi/2) + ln(e)":        "≈ 2",
	"log(8, 2)":                "≈ 3",
	"round(1.000001^1e6, 4)":   "≈ 2.7183",
}

var errorCases = map[string]string{
	"": "ends too early", "(1": "ends too early", "1 +": "ends too early", "1,000": `Unexpected ","`, "2 3": "Unexpected",
	"x": "Unexpected", "max()": "Unexpected", "log(10)": "no function", "abs(1, 2)": "no function",
	"1/0": "zero", "1%0": "zero", "0^-1": "zero", "sqrt(-1)": "real", "ln(0)": "real", "(-8)^0.5": "real",
	"9^9^9": "digits", "0.5^(10^9)": "digits", "1e999999999": "digits", "9999!": "digits", "1e9000*1e9000": "digits",
	"1.5!": "whole", "round(1, 0.5)": "whole", strings.Repeat("(", maxExpressionBytes+1): "longer",
}

func TestEvaluate(t *testing.T) {
	for expression, expected := range validCases {
		if actual, err := Evaluate(expression); actual != expected {
			t.Errorf("%s = %q, %v; expected %s", expression, actual, err, expected)
		}
	}
	for expression, expected := range errorCases {
		if actual, err := Evaluate(expression); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.40s = %.40q, %v; expected an error with %q", expression, actual, err, expected)
		}
	}
}

// FuzzEvaluate verifies that an exact result evaluates to itself.
func FuzzEvaluate(f *testing.F) {
	for _, seeds := range []map[string]string{validCases, errorCases} {
		for expression := range seeds {
			f.Add(expression)
		}
	}
	f.Fuzz(func(t *testing.T, expression string) {
		result, err := Evaluate(expression)
		if err != nil && apperr.KindOf(err) != apperr.Invalid {
			t.Fatal(err)
		}
		if exact, _, _ := strings.Cut(result, "≈"); exact != "" && len(exact) <= maxExpressionBytes {
			if reevaluated, err := Evaluate(exact); reevaluated != result {
				t.Errorf("%q = %q, which = %q, %v", expression, result, reevaluated, err)
			}
		}
	})
}

// BenchmarkLargest evaluates a maximum-length expression that divides numbers near the size limit.
func BenchmarkLargest(b *testing.B) {
	const term = "3^20000/7^11000*0+"
	expression := strings.Repeat(term, maxExpressionBytes/len(term)) + "1"
	for b.Loop() {
		if _, err := Evaluate(expression); err != nil {
			b.Fatal(err)
		}
	}
}
