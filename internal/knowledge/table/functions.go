package table

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"modernc.org/sqlite"
)

// registerFunctions adds parse_number and parse_date, and replaces SQLite's ASCII-only case handling and its sums, which
// treat text as a number. It affects every connection, so only the child calls it.
func registerFunctions() {
	addScalar := func(name string, argCount int32, call func(args []driver.Value) (driver.Value, error)) {
		sqlite.MustRegisterDeterministicScalarFunction(name, argCount, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
			for _, arg := range args {
				if arg == nil {
					return nil, nil
				}
			}
			return call(args)
		})
	}
	addScalar("lower", 1, func(args []driver.Value) (driver.Value, error) { return strings.ToLower(toText(args[0])), nil })
	addScalar("upper", 1, func(args []driver.Value) (driver.Value, error) { return strings.ToUpper(toText(args[0])), nil })
	addScalar("like", 2, func(args []driver.Value) (driver.Value, error) {
		return matchLike(foldCase(toText(args[0])), foldCase(toText(args[1]))), nil
	})
	addScalar("parse_number", -1, callParseNumber)
	addScalar("parse_date", 2, callParseDate)
	sqlite.MustRegisterCollationUtf8("NOCASE", func(a, b string) int { return strings.Compare(foldCase(a), foldCase(b)) })
	for _, name := range []string{"sum", "total", "avg"} {
		sqlite.MustRegisterFunction(name, &sqlite.FunctionImpl{
			NArgs: 1, Deterministic: true,
			MakeAggregate: func(sqlite.FunctionContext) (sqlite.AggregateFunction, error) { return &exactSum{function: name}, nil },
		})
	}
}

func toText(value driver.Value) string {
	switch value := value.(type) {
	case string:
		return value
	case []byte:
		return string(value)
	case float64:
		return formatReal(value)
	}
	return fmt.Sprint(value)
}

// foldCase maps all case variants of a character to one.
func foldCase(text string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, text)
}

// matchLike implements LIKE without an escape character.
func matchLike(pattern, text string) bool {
	// After a mismatch, the last % absorbs one more character of retryText.
	retryPattern, retryText, canRetry := "", "", false
	for text != "" {
		expected, patternSize := utf8.DecodeRuneInString(pattern)
		actual, textSize := utf8.DecodeRuneInString(text)
		switch {
		case expected == '%':
			pattern = pattern[1:]
			retryPattern, retryText, canRetry = pattern, text, true
		case pattern != "" && (expected == '_' || expected == actual):
			pattern, text = pattern[patternSize:], text[textSize:]
		case canRetry:
			_, textSize = utf8.DecodeRuneInString(retryText)
			retryText = retryText[textSize:]
			pattern, text = retryPattern, retryText
		default:
			return false
		}
	}
	return strings.Trim(pattern, "%") == ""
}

func callParseNumber(args []driver.Value) (driver.Value, error) {
	var decimalMark byte
	if len(args) == 2 && (args[1] == "." || args[1] == ",") {
		decimalMark = toText(args[1])[0]
	} else if len(args) != 1 {
		return nil, errors.New("parse_number takes a text and optionally its decimal mark, '.' or ','")
	}
	text, isText := args[0].(string)
	if !isText {
		return args[0], nil
	}
	n, ok := parseNumber(text, decimalMark)
	switch {
	case !ok:
		return nil, nil
	case n.isAmbiguous && decimalMark == 0:
		return nil, fmt.Errorf("%s is ambiguous: pass the decimal mark, '.' or ',', as the second argument of parse_number", quoteValue(text))
	}
	return n.value, nil
}

func callParseDate(args []driver.Value) (driver.Value, error) {
	order := strings.ToUpper(toText(args[1]))
	if order != "DMY" && order != "MDY" {
		return nil, errors.New("the second argument of parse_date must be 'DMY' or 'MDY'")
	}
	if d, ok := parseDate(toText(args[0]), order[0]); ok {
		return d.iso, nil
	}
	return nil, nil
}

// exactSum implements sum, total and avg. It adds values with up to maxScale decimal places exactly, and rejects text.
type exactSum struct {
	function string

	count, realCount  int64
	whole, millionths int64   // the exact part of the sum
	rest, restError   float64 // the other values, with Kahan-Babuška compensation
}

func (s *exactSum) addValue(value driver.Value, sign int64) error {
	const maxExact = 1 << 62
	switch value := value.(type) {
	case nil:
		return nil
	case int64:
		if math.Abs(float64(s.whole))+math.Abs(float64(value)) >= maxExact {
			return errors.New("integer overflow in " + s.function + ": multiply the values by 1.0")
		}
		s.whole += sign * value
	case float64:
		s.realCount += sign
		scaled := math.Round(value * 1e6)
		if scaled/1e6 == value && math.Abs(scaled) < 1e15 && max(s.millionths, -s.millionths) < maxExact {
			s.millionths += sign * int64(scaled)
			break
		}
		value *= float64(sign)
		next := s.rest + value
		if math.Abs(s.rest) >= math.Abs(value) {
			s.restError += (s.rest - next) + value
		} else {
			s.restError += (value - next) + s.rest
		}
		s.rest = next
	default:
		return fmt.Errorf("%s received the text %s, not a number: convert it with parse_number", s.function, quoteValue(toText(value)))
	}
	s.count += sign
	return nil
}

func (s *exactSum) Step(_ *sqlite.FunctionContext, args []driver.Value) error {
	return s.addValue(args[0], 1)
}

func (s *exactSum) WindowInverse(_ *sqlite.FunctionContext, args []driver.Value) error {
	return s.addValue(args[0], -1)
}

func (s *exactSum) WindowValue(*sqlite.FunctionContext) (driver.Value, error) {
	sum := float64(s.whole) + float64(s.millionths)/1e6 + (s.rest + s.restError)
	switch {
	case s.function == "total":
		return sum, nil
	case s.count == 0:
		return nil, nil
	case s.function == "avg":
		return sum / float64(s.count), nil
	case s.realCount == 0:
		return s.whole, nil
	}
	return sum, nil
}

func (*exactSum) Final(*sqlite.FunctionContext) {}
