import { isolateHistory } from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import { markdown } from "@codemirror/lang-markdown";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorState, Transaction } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";
import { useEffect, useEffectEvent, useLayoutEffect, useRef } from "react";

const getAccentColor = (percent: number) => `color-mix(in srgb, var(--accent) ${percent}%, transparent)`;

const theme = [
  EditorView.theme({
    "&": { height: "100%", fontSize: "0.9rem", backgroundColor: "var(--surface)" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.65" },
    ".cm-content": { padding: "0.6rem 0" },
    ".cm-cursor": { borderLeftColor: "var(--text)" },
    ".cm-gutters": { border: "none", backgroundColor: "var(--surface)", color: "var(--muted)" },
    ".cm-lineNumbers .cm-gutterElement": { minWidth: "2.4rem" },
    ".cm-activeLine, .cm-activeLineGutter": { backgroundColor: getAccentColor(7) },
    ".cm-selectionBackground, .cm-selectionMatch, .cm-searchMatch": { background: `${getAccentColor(22)} !important` },
    ".cm-panels, .cm-tooltip, .cm-foldPlaceholder, .cm-button, .cm-textfield": {
      borderColor: "var(--border-strong)",
      background: "var(--surface-subtle)",
      color: "var(--text)",
    },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.heading, color: "var(--accent)", fontWeight: "600" },
      { tag: [tags.propertyName, tags.link, tags.url], color: "var(--accent)" },
      { tag: [tags.string, tags.monospace], color: "var(--success)" },
      { tag: [tags.number, tags.bool, tags.null], color: "var(--warning)" },
      { tag: [tags.comment, tags.quote, tags.processingInstruction], color: "var(--muted)" },
      { tag: tags.strong, fontWeight: "600" },
      { tag: tags.emphasis, fontStyle: "italic" },
    ]),
  ),
];

const bom = "\uFEFF";

/**
 * Returns a codec that strips the byte-order mark and CRLF line endings of original for editing, and restores them.
 * Mixed line endings are left as they are, so unedited lines never change.
 */
function createTextCodec(original: string) {
  const prefix = original.startsWith(bom) ? bom : "";
  const lineEnding = original.includes("\r\n") && !/(^|[^\r])\n/.test(original) ? "\r\n" : "\n";
  return {
    decode: (text: string) => (text.startsWith(prefix) ? text.slice(prefix.length) : text).replaceAll(lineEnding, "\n"),
    encode: (text: string) => prefix + text.replaceAll("\n", lineEnding),
  };
}

type EditorProps = {
  name: string;
  text: string;
  /** The stored text, whose line endings and byte-order mark are preserved. */
  original: string;
  line?: number;
  readOnly: boolean;
  onChange: (text: string) => void;
};

export default function Editor({ name, text, original, line, readOnly, onChange }: EditorProps) {
  const parentRef = useRef<HTMLDivElement>(null);
  const viewRef = useRef<EditorView>(undefined);
  const getDecodedText = useEffectEvent(() => createTextCodec(original).decode(text));
  const handleChange = useEffectEvent((doc: string) => onChange(createTextCodec(original).encode(doc)));

  useLayoutEffect(() => {
    const editor = new EditorView({
      parent: parentRef.current!,
      doc: getDecodedText(),
      extensions: [
        basicSetup,
        theme,
        /\.json$/i.test(name) ? json() : /\.(md|markdown)$/i.test(name) ? markdown() : [],
        EditorView.lineWrapping,
        EditorState.lineSeparator.of("\n"),
        EditorView.clipboardInputFilter.of((pasted) => pasted.replace(/\r\n?/g, "\n")),
        EditorState.readOnly.of(readOnly),
        EditorView.contentAttributes.of({ "aria-label": `Text of ${name}`, tabindex: "0" }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((t) => t.annotation(Transaction.remote)))
            handleChange(state.doc.toString());
        }),
      ],
    });
    viewRef.current = editor;
    return () => editor.destroy();
  }, [name, readOnly]);

  // Apply an external change as one undo step, so that the user can restore the replaced text.
  useLayoutEffect(() => {
    const editor = viewRef.current!;
    const insert = getDecodedText();
    if (insert === editor.state.doc.toString()) return;
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert },
      selection: { anchor: Math.min(editor.state.selection.main.head, insert.length) },
      annotations: [Transaction.remote.of(true), isolateHistory.of("full")],
    });
  }, [text]);

  useEffect(() => {
    if (!line) return;
    const editor = viewRef.current!;
    const { from } = editor.state.doc.line(Math.max(1, Math.min(line, editor.state.doc.lines)));
    editor.dispatch({ selection: { anchor: from }, effects: EditorView.scrollIntoView(from, { y: "center" }) });
    editor.focus();
  }, [line]);

  return <div className="editor" ref={parentRef} />;
}
