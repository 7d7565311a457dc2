package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"mime"
	"net/http"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/platform/jsonopt"
	"roost/internal/tool"
)

// maxResultFiles bounds the files that one result stores.
const maxResultFiles = 20

// resultBuilder converts the content of one response to a tool.Result.
type resultBuilder struct {
	catalog *Catalog
	server  *catalogServer
	isError bool // an error is only text, so it has no files or images

	parts  []string
	result tool.Result
}

func (b *resultBuilder) buildResult() tool.Result {
	b.result.Output = strings.Join(slices.DeleteFunc(b.parts, func(part string) bool { return part == "" }), "\n")
	return b.result
}

func (b *resultBuilder) addToolReply(ctx context.Context, reply *sdk.CallToolResult) {
	var texts []string
	for _, content := range reply.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			b.parts, texts = append(b.parts, c.Text), append(texts, c.Text)
		case *sdk.ImageContent:
			b.addBinary(ctx, "Image", "image", c.MIMEType, c.Data)
		case *sdk.AudioContent:
			b.addBinary(ctx, "Audio", "audio", c.MIMEType, c.Data)
		case *sdk.ResourceLink:
			b.catalog.links.Store(c.URI, b.server)
			b.parts = append(b.parts, strings.TrimSpace(fmt.Sprintf("[Link to %s: %s] %s", cmp.Or(c.Title, c.Name), c.URI, c.Description)))
		case *sdk.EmbeddedResource:
			b.addResource(ctx, c.Resource)
		}
	}
	if reply.StructuredContent != nil {
		structured, _ := json.Marshal(reply.StructuredContent, jsonopt.Stable) // it was just decoded from JSON
		if !isRepeatedInText(structured, texts) {
			b.parts = append(b.parts, string(structured))
		}
	}
}

// isRepeatedInText reports whether texts encode structuredJSON, as the specification recommends. Python's SDK wraps a value
// that is not an object in {"result": value}, and sends each element of a list as one text.
func isRepeatedInText(structuredJSON []byte, texts []string) bool {
	var structured any
	if json.Unmarshal(structuredJSON, &structured, jsonopt.Lenient) != nil {
		return false
	}
	var values, literals []any
	for _, text := range texts {
		var value any
		if json.Unmarshal([]byte(text), &value, jsonopt.Lenient) != nil {
			value = text
		}
		values, literals = append(values, value), append(literals, text)
	}
	return slices.ContainsFunc(slices.Concat(values, literals, []any{values, literals}), func(value any) bool {
		return reflect.DeepEqual(structured, value) || reflect.DeepEqual(structured, map[string]any{"result": value})
	})
}

// addResource quotes a text resource, or a blob that is text whatever its declared media type.
func (b *resultBuilder) addResource(ctx context.Context, r *sdk.ResourceContents) {
	switch {
	case r == nil:
	case len(r.Blob) == 0:
		b.parts = append(b.parts, fmt.Sprintf("[Resource %s]\n%s", r.URI, r.Text))
	case utf8.Valid(r.Blob) && !bytes.ContainsRune(r.Blob, 0) && strings.HasPrefix(http.DetectContentType(r.Blob), "text/"):
		b.parts = append(b.parts, fmt.Sprintf("[Resource %s]\n%s", r.URI, r.Blob))
	default:
		b.addBinary(ctx, "Resource "+r.URI, path.Base(r.URI), r.MIMEType, r.Blob)
	}
}

// addBinary stores data as a file named after baseName, and also shows it to the model if it is a supported image.
func (b *resultBuilder) addBinary(ctx context.Context, label, baseName, mediaType string, data []byte) {
	description := fmt.Sprintf("%s, %s, %d bytes", label, cmp.Or(mediaType, "of unknown type"), len(data))
	if saveFile := b.catalog.scope.SaveFile; saveFile != nil && !b.isError && len(data) > 0 && len(b.result.Files) < maxResultFiles {
		name := buildFileName(baseName, mediaType, data)
		if modelPath, err := saveFile(ctx, name, data); err != nil {
			description += fmt.Sprintf(", not saved (%v)", err)
		} else {
			description += ", saved for the user as " + modelPath
			b.result.Files = append(b.result.Files, tool.File{Name: name, Size: int64(len(data))})
		}
	}
	if image, ok := tool.ParseImage(data); ok && !b.isError && len(b.result.Images) < tool.MaxImages {
		b.result.Images = append(b.result.Images, image)
	} else {
		description += ": not shown"
	}
	b.parts = append(b.parts, "["+description+"]")
}

var (
	unsafeNameRunes = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	extensionFormat = regexp.MustCompile(`^\.[A-Za-z0-9]{1,8}$`)
)

// buildFileName returns a name that contains a hash of data, so that it replaces no other file and a repeated result is
// stored once.
func buildFileName(baseName, mediaType string, data []byte) string {
	const maxStemBytes = 40
	extension := path.Ext(baseName)
	stem := unsafeNameRunes.ReplaceAllString(strings.TrimSuffix(baseName, extension), "_")
	if image, ok := tool.ParseImage(data); ok {
		extension = "." + path.Base(image.MediaType)
	} else if !extensionFormat.MatchString(extension) {
		known, _ := mime.ExtensionsByType(mediaType) // an invalid type has none
		extension = append(known, ".bin")[0]
	}
	hash := sha256.Sum256(data)
	return fmt.Sprintf("%s-%x%s", cmp.Or(stem[:min(len(stem), maxStemBytes)], "file"), hash[:6], extension)
}
