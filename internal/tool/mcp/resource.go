package mcp

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"roost/internal/platform/apperr"
	"roost/internal/tool"
)

type resourceArgs struct {
	URI    string `json:"uri" jsonschema:"The resource's URI, as a link in a tool result or a server's notes give it."`
	Server string `json:"server,omitempty" jsonschema:"The name of the MCP server that gave the URI."`
}

var resourceSpec = tool.Define[resourceArgs]("read_mcp_resource", "Returns the content of a resource on an MCP server.")

// newResourceTools returns read_mcp_resource, or nothing if no server has resources.
func (c *Catalog) newResourceTools() []tool.Tool {
	if len(c.listResourceServers()) == 0 {
		return nil
	}
	read := resourceSpec.Bind(c.readResource)
	read.Approval = resourceSpec.BindApproval(func(args resourceArgs) string {
		s, err := c.findResourceServer(args)
		if err != nil {
			return "" // Run rejects the arguments
		}
		// IncludeTools restricts the agent to a part of the server, which an arbitrary URI could exceed.
		linkedServer, _ := c.links.Load(args.URI)
		if s.Approve == ApproveAlways || s.Approve != ApproveNever && len(s.IncludeTools) > 0 && linkedServer != s {
			return fmt.Sprintf("Read the resource %q on the MCP server %q?", args.URI, s.Name)
		}
		return ""
	})
	return []tool.Tool{read}
}

func (c *Catalog) listResourceServers() []*catalogServer {
	return slices.DeleteFunc(slices.Clone(c.servers), func(s *catalogServer) bool { return !s.list.hasResources })
}

// findResourceServer never guesses between servers, because a URI from one must not be sent to another.
func (c *Catalog) findResourceServer(args resourceArgs) (*catalogServer, error) {
	if linked, found := c.links.Load(args.URI); found && args.Server == "" {
		args.Server = linked.(*catalogServer).Name
	}
	servers := c.listResourceServers()
	names := make([]string, len(servers))
	for i, s := range servers {
		if names[i] = s.Name; s.Name == args.Server || args.Server == "" && len(servers) == 1 {
			return s, nil
		}
	}
	if args.Server != "" {
		return nil, apperr.Invalid.New("The MCP server %.100q offers no resources. Those that do are %q.", args.Server, names)
	}
	return nil, apperr.Invalid.New("Several MCP servers have resources, so set \"server\" to one of %q.", names)
}

func (c *Catalog) readResource(ctx context.Context, args resourceArgs) (tool.Result, error) {
	s, err := c.findResourceServer(args)
	if err != nil {
		return tool.Result{}, err
	}
	builder := resultBuilder{catalog: c, server: s}
	var contents []*sdk.ResourceContents
	err = c.pool.sendRequest(ctx, c.scope.Owner, s.Server, func(ctx context.Context, session *sdk.ClientSession) error {
		reply, err := session.ReadResource(ctx, &sdk.ReadResourceParams{URI: args.URI})
		if err == nil {
			contents = reply.Contents
		}
		return err
	})
	if err != nil {
		return tool.Result{}, s.wrapUnconnected(err)
	}
	for _, resource := range contents {
		builder.addResource(ctx, resource)
	}
	result := builder.buildResult()
	result.Output = cmp.Or(result.Output, "The resource is empty.")
	return result, nil
}
