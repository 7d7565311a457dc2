// Package jsonopt defines the shared options for encoding/json/v2.
package jsonopt

import (
	jsonv1 "encoding/json" // declares two of the options
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// Reply is the encoding of API replies: nil slices as [] and nil maps as {}, sorted map keys, and invalid UTF-8 as
// U+FFFD. The omitempty tag also omits false and 0, and keeps a pointer to an empty value.
var Reply = json.JoinOptions(
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
	jsonv1.OmitEmptyWithLegacySemantics(true),
)

// Stable is the encoding of values that are stored, hashed or sent to a model. Etags and prompt caches depend on its
// exact bytes, so these options must not change.
var Stable = json.JoinOptions(
	Reply,
	json.FormatNilMapAsNull(true),
	json.FormatNilSliceAsNull(true),
	jsontext.AllowDuplicateNames(true),
	jsontext.EscapeForHTML(true),
	jsontext.EscapeForJS(true),
	jsontext.PreserveRawStrings(true),
)

// Lenient decodes JSON from providers, models and other programs. It matches names case-insensitively, and accepts
// duplicate names and invalid UTF-8.
var Lenient = json.JoinOptions(
	json.MatchCaseInsensitiveNames(true),
	jsonv1.MatchCaseSensitiveDelimiter(true),
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
)
