import { Upload } from "lucide-react";
import { Tabs } from "radix-ui";
import { type ReactNode } from "react";
import type { Schemas } from "../api/client";
import { useFileDrop } from "../ui/drop";
import { Form } from "../ui/controls";
import { Badge, ErrorNote } from "../ui/states";
import { addFiles, Documents } from "./documents";
import "./drafts.css";
import type { Editor, Tab } from "./editor";
import { GeneralSettings } from "./general";
import { McpServers } from "./mcp";
import { RagMode } from "./rag";
import { ToolSettings } from "./tools";

type Props = {
  editor: Editor;
  /** The draft's stored documents, or undefined for a new agent. */
  documents?: Schemas["Document"][];
  draftId?: string;
  onSubmit: () => void;
  /** The form's buttons. */
  children: ReactNode;
};

export function SettingsForm({ editor, documents, draftId, onSubmit, children }: Props) {
  const { values, files, tab, uploadProgress, errorMessage } = editor;
  const storedDocuments = documents ?? [];
  const documentsPanel = <Documents editor={editor} draftId={draftId} stored={storedDocuments} />;
  const tabs: { id: Tab; label: string; count?: number; panel: ReactNode }[] = [
    {
      id: "general",
      label: "General",
      panel: (
        <>
          {!documents && documentsPanel}
          <GeneralSettings editor={editor} isNew={!documents} />
        </>
      ),
    },
    { id: "tools", label: "Tools", count: values.tools_config_plain?.length, panel: <ToolSettings editor={editor} /> },
    { id: "mcp", label: "MCP servers", count: values.mcp_config_plain?.length, panel: <McpServers editor={editor} /> },
    {
      id: "documents",
      label: "Documents",
      count: storedDocuments.length + files.length - (values.documents_remove?.length ?? 0),
      panel: documentsPanel,
    },
    { id: "rag", label: "RAG mode", panel: <RagMode editor={editor} /> },
  ];

  function onFiles(droppedFiles: File[]) {
    addFiles(editor, storedDocuments, droppedFiles);
    if (documents || tab !== "general") editor.setTab("documents");
  }

  return (
    <DropArea onFiles={onFiles}>
      <Form className="draft-form" onSubmit={onSubmit}>
        <Tabs.Root className="draft-tabs" value={tab} onValueChange={(id) => editor.setTab(id as Tab)}>
          <Tabs.List className="tabs" aria-label="Settings">
            {tabs.map(({ id, label, count }) => (
              <Tabs.Trigger key={id} value={id}>
                {label} {count ? <Badge>{count}</Badge> : null}
              </Tabs.Trigger>
            ))}
          </Tabs.List>
          {tabs.map(({ id, panel }) => (
            <Tabs.Content key={id} value={id} className="draft-panel stack">
              {panel}
            </Tabs.Content>
          ))}
        </Tabs.Root>
        <div className="draft-footer stack tight">
          <ErrorNote error={errorMessage && new Error(errorMessage)} />
          {uploadProgress !== undefined && files.length > 0 && (
            <label className="row small muted">
              Uploading <progress className="grow" value={uploadProgress} /> {Math.round(uploadProgress * 100)}%
            </label>
          )}
          <div className="row">{children}</div>
        </div>
      </Form>
    </DropArea>
  );
}

function DropArea({ onFiles, children }: { onFiles: (files: File[]) => void; children: ReactNode }) {
  const [isDragOver, handlers] = useFileDrop(onFiles);
  return (
    <div className="draft-drop" {...handlers}>
      {children}
      {isDragOver && (
        <div className="draft-drop-overlay row">
          <Upload /> Drop to add documents
        </div>
      )}
    </div>
  );
}
