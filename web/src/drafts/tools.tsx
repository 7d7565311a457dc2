import { useState } from "react";
import { api } from "../api/client";
import { Choice } from "../ui/controls";
import { Badge, QueryResult, Note } from "../ui/states";
import type { Editor } from "./editor";

export function ToolSettings({ editor: { values, setValues } }: { editor: Editor }) {
  const catalog = api.useQuery("get", "/api/v1/tools/catalog");
  const [search, setSearch] = useState("");
  const enabledTools = values.tools_config_plain ?? [];
  const toggleTool = (slug: string, enabled: boolean) =>
    setValues({
      tools_config_plain: enabled ? [...enabledTools, slug] : enabledTools.filter((other) => other !== slug),
    });
  return (
    <>
      {values.operation_mode === "conversational" && (
        <Note tone="warning">A conversational agent uses no tools. Change the operation mode under General.</Note>
      )}
      <input
        className="input"
        type="search"
        aria-label="Search tools"
        placeholder="Search tools"
        value={search}
        onChange={({ target }) => setSearch(target.value)}
        onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
      />
      <QueryResult query={catalog}>
        {(tools) => {
          const matchingTools = tools.filter((tool) =>
            [tool.slug, tool.description, tool.category].join(" ").toLowerCase().includes(search.trim().toLowerCase()),
          );
          if (matchingTools.length === 0) return <p className="muted">No tool matches. An MCP server can add more.</p>;
          return (
            <ul className="list">
              {matchingTools.map(({ slug, description, category }) => (
                <li key={slug}>
                  <div className="grow">
                    <Choice
                      label={slug}
                      hint={description}
                      checked={enabledTools.includes(slug)}
                      onChange={({ target }) => toggleTool(slug, target.checked)}
                    />
                  </div>
                  {category && <Badge>{category}</Badge>}
                </li>
              ))}
            </ul>
          );
        }}
      </QueryResult>
    </>
  );
}
