package mcptest

import (
	"context"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// WithManyTools returns an Options.Setup that adds toolCount tools of about 650 bytes each, named like archive_invoice.
// Each returns its name and arguments. Those that get or list are read-only, and the others have no annotations.
func WithManyTools(toolCount int) func(*sdk.Server) {
	verbs := []string{"get", "list", "create", "update", "delete", "archive", "export", "assign", "merge", "approve"}
	nouns := []string{"invoice", "contact", "ticket", "order", "project", "contract", "shipment", "expense", "meeting", "product"}
	return func(server *sdk.Server) {
		for i := range toolCount {
			verb, noun := verbs[i%len(verbs)], nouns[i/len(verbs)%len(nouns)]
			if group := i / len(verbs) / len(nouns); group > 0 {
				noun += fmt.Sprintf("_region_%d", group)
			}
			properties := map[string]any{}
			for _, name := range []string{"id", "owner", "comment", "reference"} {
				properties[name] = map[string]any{"type": "string", "description": "The " + name + " of the record, as the account's settings define it."}
			}
			server.AddTool(&sdk.Tool{
				Name:        verb + "_" + noun,
				Description: fmt.Sprintf("Use this to %s one %s record of the current account. It returns the record with all of its fields.", verb, noun),
				InputSchema: map[string]any{"type": "object", "properties": properties},
				Annotations: &sdk.ToolAnnotations{ReadOnlyHint: verb == "get" || verb == "list"},
			}, func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return NewTextResult(request.Params.Name + " " + string(request.Params.Arguments)), nil
			})
		}
	}
}
