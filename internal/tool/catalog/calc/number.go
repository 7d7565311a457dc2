package calc

import (
	"math"
	"math/big"
	"slices"

	"roost/internal/platform/apperr"
)

// A numerator or denominator has at most about this many digits, which bounds the cost of each operation.
const (
	maxDigits = 10_000
	maxBits   = maxDigits * 10 / 3
)

var (
	errTooLarge     = apperr.Invalid.New("A number would need more than %d digits.", maxDigits)
	errDivideByZero = apperr.Invalid.New("Division by zero.")
	errNotReal      = apperr.Invalid.New("The result is not a real number, or is beyond the range of floating point.")
)

// number is an immutable rational value.
type number struct {
	*big.Rat
	inexact bool
}

func (n number) String() string {
	rounded := new(big.Float).SetPrec(128).SetRat(n.Rat).Text('g', 15)
	if n.inexact {
		return "≈ " + rounded
	}
	if decimalPlaces, finite := n.FloatPrec(); finite {
		return n.FloatString(decimalPlaces)
	}
	if n.getBitLength() > 128 { // such a fraction is too long to be readable
		return "≈ " + rounded
	}
	return n.RatString() + " ≈ " + rounded
}

func (n number) getBitLength() int { return max(n.Num().BitLen(), n.Denom().BitLen()) }

// toFloat returns NaN if n overflows or underflows a float64, so that evaluation fails instead of using 0 or infinity.
func (n number) toFloat() float64 {
	f, _ := n.Float64()
	if math.IsInf(f, 0) || (f == 0 && n.Sign() != 0) {
		return math.NaN()
	}
	return f
}

// toBoundedInt returns n, and whether it is an integer with an absolute value of at most limit.
func (n number) toBoundedInt(limit int64) (int64, bool) {
	return n.Num().Int64(), n.IsInt() && n.Num().CmpAbs(big.NewInt(limit)) <= 0
}

func newBoundedNumber(r *big.Rat, inexact bool) (number, error) {
	n := number{r, inexact}
	if n.getBitLength() > maxBits {
		return number{}, errTooLarge
	}
	return n, nil
}

func newInexactNumber(f float64) (number, error) {
	r := new(big.Rat).SetFloat64(f)
	if r == nil {
		return number{}, errNotReal
	}
	return number{r, true}, nil
}

func applyOperator(operator string, a, b number) (number, error) {
	if b.Sign() == 0 && (operator == "/" || operator == "%") {
		return number{}, errDivideByZero
	}
	r := new(big.Rat)
	switch operator {
	case "+":
		r.Add(a.Rat, b.Rat)
	case "-":
		r.Sub(a.Rat, b.Rat)
	case "*":
		r.Mul(a.Rat, b.Rat)
	case "/":
		r.Quo(a.Rat, b.Rat)
	case "%": // takes the sign of the divisor
		r.Sub(a.Rat, r.Mul(b.Rat, computeFloor(r.Quo(a.Rat, b.Rat))))
	}
	return newBoundedNumber(r, a.inexact || b.inexact)
}

func computePower(base, exponent number) (number, error) {
	if base.Sign() == 0 && exponent.Sign() < 0 {
		return number{}, errDivideByZero
	}
	inexact := base.inexact || exponent.inexact
	if e, fits := exponent.toBoundedInt(int64(maxBits / max(1, base.getBitLength()-1))); fits {
		magnitude := big.NewInt(max(e, -e))
		num, denom := new(big.Int).Exp(base.Num(), magnitude, nil), new(big.Int).Exp(base.Denom(), magnitude, nil)
		if e < 0 {
			num, denom = denom, num
		}
		if n, err := newBoundedNumber(new(big.Rat).SetFrac(num, denom), inexact); err == nil {
			return n, nil
		}
	}
	f := math.Pow(base.toFloat(), exponent.toFloat())
	if math.IsInf(f, 0) || (f == 0 && base.Sign() != 0) {
		return number{}, errTooLarge
	}
	return newInexactNumber(f)
}

func computeFactorial(n number) (number, error) {
	if !n.IsInt() || n.Sign() < 0 {
		return number{}, apperr.Invalid.New("A factorial needs a whole number that is not negative.")
	}
	k, ok := n.toBoundedInt(maxDigits)
	if !ok {
		return number{}, errTooLarge
	}
	return newBoundedNumber(new(big.Rat).SetInt(new(big.Int).MulRange(1, k)), n.inexact)
}

func computeFloor(r *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Div(r.Num(), r.Denom()))
}

func computeCeiling(r *big.Rat) *big.Rat {
	negatedFloor := computeFloor(new(big.Rat).Neg(r))
	return negatedFloor.Neg(negatedFloor)
}

// roundNumber rounds halves away from zero.
func roundNumber(n, decimalPlaces number) (number, error) {
	if _, ok := decimalPlaces.toBoundedInt(1000); !ok {
		return number{}, apperr.Invalid.New("round takes a whole number of places, up to 1000.")
	}
	scale, err := computePower(number{Rat: big.NewRat(10, 1)}, decimalPlaces)
	if err != nil {
		return number{}, err
	}
	r := new(big.Rat).Abs(n.Rat)
	r = computeFloor(r.Add(r.Mul(r, scale.Rat), big.NewRat(1, 2)))
	if n.Sign() < 0 {
		r.Neg(r)
	}
	return newBoundedNumber(r.Quo(r, scale.Rat), n.inexact)
}

func computeSquareRoot(n number) (number, error) {
	if n.Sign() < 0 {
		return number{}, errNotReal
	}
	root := new(big.Rat).SetFrac(new(big.Int).Sqrt(n.Num()), new(big.Int).Sqrt(n.Denom()))
	if new(big.Rat).Mul(root, root).Cmp(n.Rat) == 0 {
		return number{root, n.inexact}, nil
	}
	return newInexactNumber(math.Sqrt(n.toFloat()))
}

var floatFunctions = map[string]func(float64) float64{
	"cbrt": math.Cbrt, "exp": math.Exp, "ln": math.Log, "log10": math.Log10, "log2": math.Log2,
	"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
}

// applyFunction calls function name with one or more args. Unary log(x) is rejected because its base is ambiguous.
func applyFunction(name string, args []number) (number, error) {
	x, isUnary := args[0], len(args) == 1
	compare := func(a, b number) int { return a.Cmp(b.Rat) }
	switch {
	case name == "min":
		return slices.MinFunc(args, compare), nil
	case name == "max":
		return slices.MaxFunc(args, compare), nil
	case name == "log" && len(args) == 2 && args[1].Sign() > 0:
		return newInexactNumber(math.Log(x.toFloat()) / math.Log(args[1].toFloat()))
	case name == "round" && len(args) == 2:
		return roundNumber(x, args[1])
	case name == "round" && isUnary:
		return roundNumber(x, number{Rat: new(big.Rat)})
	case name == "abs" && isUnary:
		return number{new(big.Rat).Abs(x.Rat), x.inexact}, nil
	case name == "floor" && isUnary:
		return number{computeFloor(x.Rat), x.inexact}, nil
	case name == "ceil" && isUnary:
		return number{computeCeiling(x.Rat), x.inexact}, nil
	case name == "sqrt" && isUnary:
		return computeSquareRoot(x)
	case floatFunctions[name] != nil && isUnary:
		return newInexactNumber(floatFunctions[name](x.toFloat()))
	}
	return number{}, apperr.Invalid.New("There is no function %s that takes these arguments. %s", name, Syntax)
}
