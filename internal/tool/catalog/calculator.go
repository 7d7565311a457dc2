package catalog

import (
	"context"

	"roost/internal/tool"
	"roost/internal/tool/catalog/calc"
)

type calculatorArgs struct {
	Expression string `json:"expression" jsonschema:"For example (1250.50 - 200) * 1.07^3, with no thousands separators"`
}

var calculatorSpec = tool.Define[calculatorArgs]("calculator",
	"Evaluate arithmetic, exactly wherever that is possible.\n"+calc.Syntax)

func runCalculator(_ context.Context, args calculatorArgs) (tool.Result, error) {
	output, err := calc.Evaluate(args.Expression)
	return tool.Result{Output: output}, err
}
