package httpx

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"roost/internal/platform/apperr"
)

// Errors from the JSON and validation libraries quote the input, which may contain a secret. These functions omit it.

func newFieldError(field, predicate string) error {
	if field == "" {
		return apperr.Invalid.New("The JSON %s.", predicate)
	}
	return apperr.Invalid.New("Field '%w' %s.", Field(fmt.Sprintf("%.200s", strings.TrimPrefix(field, "."))), predicate)
}

func convertJSONError(err error) error {
	if appErr, ok := errors.AsType[*apperr.Error](err); ok { // from a type's own UnmarshalJSON
		return appErr
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return newFieldError(formatFieldPath(syntax.JSONPointer), "is given twice")
		}
		return apperr.Invalid.New("Invalid JSON at byte %d.", syntax.ByteOffset)
	}
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return newFieldError(formatFieldPath(semantic.JSONPointer), "has the wrong type or is out of range")
	}
	return err
}

func convertValidationError(detail *huma.ErrorDetail) error {
	var missingField string
	if _, err := fmt.Sscanf(detail.Message, validation.MsgExpectedRequiredProperty, &missingField); err == nil {
		return newFieldError(detail.Location+"."+missingField, "is required")
	}
	return newFieldError(detail.Location, formatPredicate(detail.Message))
}

// formatPredicate converts a huma validation message to the predicate of a sentence about a field or parameter.
func formatPredicate(message string) string {
	if message == fmt.Sprintf(validation.MsgExpectedMinLength, 1) {
		return "must not be empty"
	}
	// A format message ends with a colon and a parser error, which quotes the value.
	for _, prefix := range []string{"expected string to be ", "expected duration", "invalid value"} {
		if strings.HasPrefix(message, prefix) {
			message, _, _ = strings.Cut(message, ": ")
		}
	}
	return "is invalid: " + message
}

// formatFieldPath converts the pointer /servers/0/url to servers[0].url.
func formatFieldPath(pointer jsontext.Pointer) string {
	var field strings.Builder
	for token := range pointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			field.WriteString("[" + token + "]")
		} else {
			field.WriteString("." + token)
		}
	}
	return field.String()
}
