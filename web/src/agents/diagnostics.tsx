import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Badge } from "../ui/states";
import { getEditorHref } from "./paths";

export function DiagnosticList({ slug, diagnostics }: { slug: string; diagnostics: Schemas["Problem"][] }) {
  const { ws } = useShellContext();
  if (diagnostics.length === 0) return null;
  return (
    <ul className="diagnostics small" aria-label="Problems">
      {diagnostics.map(({ file, line, message, warning }, i) => (
        <li key={i} className="row">
          <Badge tone={warning ? "warning" : "error"}>{warning ? "Warning" : "Error"}</Badge>
          <span className="grow">
            <Link href={getEditorHref(ws, slug, file, line)}>{line ? `${file}:${line}` : file}</Link> {message}
          </span>
        </li>
      ))}
    </ul>
  );
}
