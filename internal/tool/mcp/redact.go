package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// minOutputSecretBytes is the length of the shortest secret that is masked in results and errors. Masking a value such as "1" would
// corrupt every number, and reveal the value.
const minOutputSecretBytes = 4

// newRedactor returns a replacer that masks each of secrets that has at least minBytes: verbatim, and as JSON, a URL or base64
// encodes it.
func newRedactor(secrets []string, minBytes int) *strings.Replacer {
	var encodings []string
	for _, secret := range secrets {
		if len(secret) < minBytes {
			continue
		}
		encodings = append(encodings, secret, url.QueryEscape(secret), url.PathEscape(secret))
		// These are the default escapes of the JSON encoders of JavaScript, Go and Python.
		plain, _ := jsontext.AppendQuote(nil, secret) // invalid UTF-8 is replaced
		htmlSafe, _ := json.Marshal(secret, jsontext.EscapeForHTML(true), jsontext.AllowInvalidUTF8(true))
		for _, quoted := range []string{string(plain), string(htmlSafe), strconv.QuoteToASCII(secret)} {
			encodings = append(encodings, quoted[1:len(quoted)-1])
		}
		if len(secret) >= minSecretBytes {
			encodings = append(encodings, base64.RawStdEncoding.EncodeToString([]byte(secret)))
		}
	}
	slices.SortFunc(encodings, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one secret may be a prefix of another
	var pairs []string
	for _, encoding := range encodings {
		pairs = append(pairs, encoding, "***")
	}
	return strings.NewReplacer(pairs...)
}

// redactResults is client middleware that masks a server's secrets and bearer tokens in every result: tool output, resources, tool lists and
// instructions.
func redactResults(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		observer, found := ctx.Value(observerKey{}).(*requestObserver)
		if !found {
			ctx, observer = withObserver(ctx)
		}
		result, err := next(ctx, method, req)
		if secrets := observer.getSecrets(); err == nil && len(secrets) > 0 {
			minBytes := minSecretBytes // a shorter secret would corrupt schemas
			if method == "tools/call" || method == "resources/read" {
				minBytes = minOutputSecretBytes
			}
			redactValue(reflect.ValueOf(result), newRedactor(secrets, minBytes))
		}
		return result, err
	}
}

// unredactedFields are sent back to the server, or hold media.
var unredactedFields = []string{"ProtocolVersion", "NextCursor", "MIMEType", "Data"}

// redactValue applies redactor in place to the strings and byte slices that are reachable from value.
func redactValue(value reflect.Value, redactor *strings.Replacer) {
	redactCopy := func(element reflect.Value) reflect.Value { // the elements of maps and interfaces are not addressable
		elementCopy := reflect.New(element.Type()).Elem()
		elementCopy.Set(element)
		redactValue(elementCopy, redactor)
		return elementCopy
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString(redactor.Replace(value.String()))
	case reflect.Pointer:
		redactValue(value.Elem(), redactor)
	case reflect.Interface:
		if !value.IsNil() {
			value.Set(redactCopy(value.Elem()))
		}
	case reflect.Map:
		for _, key := range value.MapKeys() {
			element := redactCopy(value.MapIndex(key))
			value.SetMapIndex(key, reflect.Value{})
			value.SetMapIndex(redactCopy(key), element)
		}
	case reflect.Slice:
		if value.Type().Elem().Kind() != reflect.Uint8 {
			for i := range value.Len() {
				redactValue(value.Index(i), redactor)
			}
		} else if value.Len() > 0 {
			value.SetBytes([]byte(redactor.Replace(string(value.Bytes()))))
		}
	case reflect.Struct:
		for i := range value.NumField() {
			field := value.Type().Field(i)
			isToolName := field.Name == "Name" && value.Type() == reflect.TypeFor[sdk.Tool]()
			if field.IsExported() && !isToolName && !slices.Contains(unredactedFields, field.Name) {
				redactValue(value.Field(i), redactor)
			}
		}
	}
}
