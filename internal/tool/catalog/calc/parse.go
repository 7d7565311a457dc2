// Package calc evaluates arithmetic expressions. It uses exact rationals, and marks a result that required floating point
// as inexact.
package calc

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"roost/internal/platform/apperr"
)

// Syntax describes the expressions that Evaluate takes.
const Syntax = "Operators: + - * / ^ ! and % (remainder). Constants: pi, e. Functions: abs, floor, ceil, " +
	"round(x) or round(x, places), min, max, sqrt, cbrt, exp, ln, log10, log2, log(x, base), " +
	"and in radians sin, cos, tan, asin, acos, atan."

// maxExpressionBytes also bounds the depth of the parser and the number of operations.
const maxExpressionBytes = 2000

var (
	tokenPattern     = regexp.MustCompile(`(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[a-z][a-z0-9]*|\S`)
	symbolNormalizer = strings.NewReplacer("**", "^", "×", "*", "÷", "/", "−", "-", "π", "pi")
)

// Evaluate returns the value of expression: "0.3", "1/3 ≈ 0.333333333333333", or "≈ 1.4142135623731" when it is
// inexact. Every error is an apperr.Invalid.
func Evaluate(expression string) (string, error) {
	if len(expression) > maxExpressionBytes {
		return "", apperr.Invalid.New("The expression is longer than %d bytes.", maxExpressionBytes)
	}
	p := parser{tokenPattern.FindAllString(symbolNormalizer.Replace(strings.ToLower(expression)), -1)}
	n, err := p.parseSum()
	if err != nil {
		return "", err
	}
	if len(p.tokens) > 0 {
		return "", p.newSyntaxError()
	}
	return n.String(), nil
}

// parser evaluates as it reads:
//
//	sum     = product {("+" | "-") product}
//	product = signed {("*" | "/" | "%") signed}
//	signed  = ("+" | "-") signed | power
//	power   = operand ["!"] ["^" signed]
//	operand = number | constant | "(" sum ")" | function "(" sum {"," sum} ")"
type parser struct{ tokens []string }

// acceptSymbol consumes and returns the next token if it is one of these one-byte symbols.
func (p *parser) acceptSymbol(symbols string) string {
	if len(p.tokens) == 0 || len(p.tokens[0]) != 1 || !strings.Contains(symbols, p.tokens[0]) {
		return ""
	}
	return p.consumeToken()
}

func (p *parser) consumeToken() string {
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *parser) newSyntaxError() error {
	if len(p.tokens) == 0 {
		return apperr.Invalid.New("The expression ends too early.")
	}
	return apperr.Invalid.New("Unexpected %q in the expression. %s", p.tokens[0], Syntax)
}

func (p *parser) parseSum() (number, error)     { return p.parseBinaryChain("+-", p.parseProduct) }
func (p *parser) parseProduct() (number, error) { return p.parseBinaryChain("*/%", p.parseSigned) }

func (p *parser) parseBinaryChain(operators string, parseNext func() (number, error)) (number, error) {
	left, err := parseNext()
	for err == nil {
		operator := p.acceptSymbol(operators)
		if operator == "" {
			break
		}
		var right number
		if right, err = parseNext(); err == nil {
			left, err = applyOperator(operator, left, right)
		}
	}
	return left, err
}

func (p *parser) parseSigned() (number, error) {
	sign := p.acceptSymbol("+-")
	if sign == "" {
		return p.parsePower()
	}
	n, err := p.parseSigned()
	if err != nil {
		return n, err
	}
	return applyOperator(sign, number{Rat: new(big.Rat)}, n)
}

func (p *parser) parsePower() (number, error) {
	base, err := p.parseOperand()
	if err == nil && p.acceptSymbol("!") != "" {
		base, err = computeFactorial(base)
	}
	if err != nil || p.acceptSymbol("^") == "" {
		return base, err
	}
	exponent, err := p.parseSigned()
	if err != nil {
		return exponent, err
	}
	return computePower(base, exponent)
}

func (p *parser) parseOperand() (number, error) {
	if p.acceptSymbol("(") != "" {
		n, err := p.parseSum()
		if err == nil && p.acceptSymbol(")") == "" {
			err = p.newSyntaxError()
		}
		return n, err
	}
	if len(p.tokens) == 0 {
		return number{}, p.newSyntaxError()
	}
	switch token := p.tokens[0]; {
	case token == "pi":
		p.consumeToken()
		return newInexactNumber(math.Pi)
	case token == "e":
		p.consumeToken()
		return newInexactNumber(math.E)
	case token != "." && strings.ContainsAny(token[:1], ".0123456789"):
		text := p.consumeToken()
		if _, exponent, ok := strings.Cut(text, "e"); ok {
			if e, err := strconv.Atoi(exponent); err != nil || e > maxDigits || e < -maxDigits {
				return number{}, errTooLarge
			}
		}
		r, ok := new(big.Rat).SetString(text)
		if !ok {
			return number{}, apperr.Invalid.New("%q is not a number.", text)
		}
		return newBoundedNumber(r, false)
	case 'a' <= token[0] && token[0] <= 'z' && len(p.tokens) > 1 && p.tokens[1] == "(":
		return p.parseCall()
	}
	return number{}, p.newSyntaxError()
}

func (p *parser) parseCall() (number, error) {
	name := p.consumeToken()
	var args []number
	for separator := p.consumeToken(); separator != ")"; {
		arg, err := p.parseSum()
		if err != nil {
			return arg, err
		}
		args = append(args, arg)
		if separator = p.acceptSymbol(",)"); separator == "" {
			return number{}, p.newSyntaxError()
		}
	}
	return applyFunction(name, args)
}
