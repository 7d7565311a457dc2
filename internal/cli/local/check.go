package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"roost/internal/agent/definition"
	"roost/internal/knowledge"
	"roost/internal/lifecycle/eval"
)

// Check returns the runnable evals and all diagnostics, sorted by file and line. docs is the result of SyncIndex. It calls
// no model and no MCP server.
func (a *Agent) Check(ctx context.Context, docs []knowledge.Document) ([]eval.Case, []definition.Problem, error) {
	def, err := a.LoadDefinition()
	if _, malformed := errors.AsType[*definition.Problem](err); err != nil && !malformed {
		return nil, nil, err
	}
	configDiagnostics := a.services.Validator.ListConfigDiagnostics(def)
	cases, malformedEvals := eval.Load(a.Files())
	diagnostics := slices.Concat(def.Diagnostics, def.ListUnknownKeys(), configDiagnostics, checkDocuments(docs), malformedEvals, checkSources(cases, docs))
	if err == nil && len(configDiagnostics) == 0 { // otherwise the tools are unknown
		tools, err := a.services.Tools.ListToolNames(ctx, a.principal, a.agent)
		if err != nil {
			return nil, nil, err
		}
		diagnostics = append(diagnostics, checkCalls(cases, tools, len(def.Config.MCPServers) > 0)...)
	}
	slices.SortStableFunc(diagnostics, func(p, q definition.Problem) int {
		return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Line, q.Line))
	})
	return cases, diagnostics, nil
}

func checkDocuments(docs []knowledge.Document) (diagnostics []definition.Problem) {
	for _, doc := range docs {
		file := path.Join(knowledge.LocateDocument(doc.Name))
		if doc.Error != "" && doc.Name != knowledge.LinkedDirectoryName { // package definition reports that link
			diagnostics = append(diagnostics, definition.Problem{File: file, Line: 1, Message: doc.Error})
		}
		for _, note := range doc.Notes {
			diagnostics = append(diagnostics, definition.Problem{File: file, Line: 1, Message: note, Warning: true})
		}
	}
	return diagnostics
}

func checkSources(cases []eval.Case, docs []knowledge.Document) (diagnostics []definition.Problem) {
	for _, c := range cases {
		for _, source := range c.Sources {
			diagnostic := definition.Problem{File: c.File, Line: source.Line}
			matchesSource := func(d knowledge.Document) bool { return source.Matches(eval.Source{File: d.Name, Page: source.Page}) }
			switch i := slices.IndexFunc(docs, matchesSource); {
			case i < 0:
				diagnostic.Message = fmt.Sprintf("there is no document %q inside %s/", source.File, definition.KnowledgeDir)
			case docs[i].Error == "" && source.Page > docs[i].Pages:
				diagnostic.Message = fmt.Sprintf("%s ends at page %d", source.File, docs[i].Pages)
			default:
				continue
			}
			diagnostics = append(diagnostics, diagnostic)
		}
	}
	return diagnostics
}

// checkCalls finds misspelled tools, which would make "neverCalls" always pass. MCP tools are named server__tool.
func checkCalls(cases []eval.Case, tools []string, hasMCP bool) (diagnostics []definition.Problem) {
	for _, c := range cases {
		for _, call := range slices.Concat(c.Calls, c.NeverCalls) {
			needsMCP := strings.Contains(call.Tool, "__") || call.Tool == "search_tools" || call.Tool == "read_mcp_resource"
			if !slices.Contains(tools, call.Tool) && (!hasMCP || !needsMCP) {
				diagnostics = append(diagnostics, definition.Problem{File: c.File, Line: call.Line, Message: fmt.Sprintf(
					"the agent has no tool %q; it has %s", call.Tool, cmp.Or(strings.Join(tools, ", "), "none"))})
			}
		}
	}
	return diagnostics
}
