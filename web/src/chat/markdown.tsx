import { Image } from "lucide-react";
import { lazy, memo, Suspense } from "react";
import ReactMarkdown, { type Components, type ExtraProps } from "react-markdown";
import remarkGfm from "remark-gfm";
import { CopyButton } from "../ui/controls";
import "./markdown.css";

const HighlightedCode = lazy(() => import("./highlight"));

/** Renders untrusted Markdown. HTML is escaped and images become links, so rendering makes no network request. */
export const Markdown = memo(function Markdown({ text, streaming }: { text: string; streaming?: boolean }) {
  return (
    <div className="markdown">
      {(streaming ? splitBlocks(text) : [text]).map((block, i) => (
        <MarkdownBlock key={i} text={block} />
      ))}
    </div>
  );
});

const MarkdownBlock = memo(function Block({ text }: { text: string }) {
  return (
    <ReactMarkdown remarkPlugins={[remarkGfm]} components={components}>
      {text}
    </ReactMarkdown>
  );
});

/** Splits text at blank lines outside code fences, so that only the last block is reparsed while streaming. */
function splitBlocks(text: string): string[] {
  const blocks: string[] = [];
  let block = "";
  let fence = "";
  let previousLineBlank = false;
  for (const line of text.split("\n")) {
    if (previousLineBlank && !fence && /^\S/.test(line)) {
      blocks.push(block);
      block = "";
    }
    block += `${line}\n`;
    previousLineBlank = line === "";
    const fenceMarker = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (fenceMarker?.startsWith(fence)) fence = fence ? "" : fenceMarker;
  }
  return [...blocks, block];
}

const externalLinkProps = { target: "_blank", rel: "noreferrer" };

const components: Components = {
  a: ({ href, id, children }) =>
    href ? (
      <a href={href} id={id} {...(href.startsWith("#") ? {} : externalLinkProps)}>
        {children}
      </a>
    ) : (
      children
    ),
  img: ({ src, alt }) =>
    src ? (
      <a href={src} title={src} {...externalLinkProps}>
        <Image /> {alt || src}
      </a>
    ) : (
      alt
    ),
  input: ({ checked }) => <input type="checkbox" checked={checked} disabled aria-label="Done" />,
  table: ({ children }) => (
    <div className="markdown-table" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  pre: CodeBlock,
};

function CodeBlock({ node }: ExtraProps) {
  const element = node?.children[0];
  if (element?.type !== "element") return null;
  const code = element.children.map((child) => (child.type === "text" ? child.value : "")).join("");
  const language = /language-(\S+)/.exec(String(element.properties.className))?.[1];
  return (
    <div className="markdown-code">
      <div className="row muted small">
        <span className="grow truncate">{language ?? "text"}</span>
        <CopyButton text={code} label="Copy code" />
      </div>
      <pre tabIndex={0}>
        <code>
          <Suspense fallback={code}>{language ? <HighlightedCode code={code} language={language} /> : code}</Suspense>
        </code>
      </pre>
    </div>
  );
}
