import bash from "highlight.js/lib/languages/bash";
import css from "highlight.js/lib/languages/css";
import diff from "highlight.js/lib/languages/diff";
import go from "highlight.js/lib/languages/go";
import java from "highlight.js/lib/languages/java";
import javascript from "highlight.js/lib/languages/javascript";
import json from "highlight.js/lib/languages/json";
import python from "highlight.js/lib/languages/python";
import rust from "highlight.js/lib/languages/rust";
import sql from "highlight.js/lib/languages/sql";
import typescript from "highlight.js/lib/languages/typescript";
import xml from "highlight.js/lib/languages/xml";
import yaml from "highlight.js/lib/languages/yaml";
import { createLowlight } from "lowlight";
import type { ReactNode } from "react";

const lowlight = createLowlight({
  bash,
  css,
  diff,
  go,
  java,
  javascript,
  json,
  python,
  rust,
  sql,
  typescript,
  xml,
  yaml,
});

/** Longer code is not highlighted, because highlighting reruns on every streamed chunk. */
const maxHighlightLength = 20_000;

export default function HighlightedCode({ code, language }: { code: string; language: string }) {
  if (code.length > maxHighlightLength || !lowlight.registered(language)) return code;
  return lowlight.highlight(language, code).children.map(renderNode);
}

function renderNode(node: ReturnType<typeof lowlight.highlight>["children"][number], key: number): ReactNode {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return (
    <span key={key} className={(node.properties.className as string[]).join(" ")}>
      {node.children.map(renderNode)}
    </span>
  );
}
