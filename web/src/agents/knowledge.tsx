import { BookOpen, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, escapePath, getFileUrl, type Schemas } from "../api/client";
import { useReplicaAt, useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { Button, IconButton, Spinner } from "../ui/controls";
import { formatCount, formatBytes } from "../ui/format";
import { SearchForm, useSearchParam } from "../ui/search";
import { Badge, EmptyState, QueryResult, Note } from "../ui/states";
import { DeleteDialog } from "./delete-dialog";
import type { Agent } from "./identity";
import { getEditorHref, joinPath } from "./paths";
import { Section, TabPanel } from "./section";
import { UploadDialog } from "./upload-dialog";
import { ViewTextButton } from "./view-text-button";

/** The number of documents that "Show more" adds. */
const pageSize = 100;

/** The directory, and name prefix, of documents that are never shared. A replica accepts new documents only here. */
const localKnowledgePath = ".agents/local/knowledge";

const isLocal = (name: string) => name.startsWith(`${localKnowledgePath}/`);
const getDocumentPath = (name: string) => (isLocal(name) ? name : joinPath("knowledge", name));

export default function KnowledgeTab({ agent }: { agent: Agent }) {
  const replica = useReplicaAt(agent.path);
  const directory = joinPath(agent.path, replica ? localKnowledgePath : "knowledge");
  const canEdit = useWritable(directory);
  const [isAddOpen, setAddOpen] = useState(false);
  const [documentToRemove, setDocumentToRemove] = useState<string>();
  const [visibleCount, setVisibleCount] = useState(pageSize);
  const addButton = canEdit && (
    <Button icon={Plus} onClick={() => setAddOpen(true)}>
      Add documents
    </Button>
  );
  return (
    <TabPanel>
      {agent.documents.length === 0 ? (
        <EmptyState icon={BookOpen} title="No documents yet" action={addButton}>
          The agent searches the documents in its knowledge folder, and cites them in its answers.
        </EmptyState>
      ) : (
        <>
          <PassageSearch agent={agent} />
          <Section title={formatCount(agent.documents.length, "document")} action={addButton}>
            {(agent.vectorsNote || agent.vectors === "building") && (
              <Note>
                {agent.vectorsNote || "The semantic search index is being built. Keyword search is already available."}
              </Note>
            )}
            <ul className="list document-list" aria-label="Documents">
              {agent.documents.slice(0, visibleCount).map((document) => (
                <li key={document.name}>
                  <DocumentRow agent={agent} document={document} />
                  {canEdit && (!replica || isLocal(document.name)) && (
                    <IconButton
                      label={`Remove ${document.name}`}
                      icon={Trash2}
                      onClick={() => setDocumentToRemove(document.name)}
                    />
                  )}
                </li>
              ))}
            </ul>
            {agent.documents.length > visibleCount && (
              <Button tone="quiet" onClick={() => setVisibleCount(visibleCount + pageSize)}>
                Show more
              </Button>
            )}
          </Section>
        </>
      )}
      {isAddOpen && <UploadDialog title="Add documents" directory={directory} onClose={() => setAddOpen(false)} />}
      {documentToRemove && (
        <DeleteDialog
          entry={{ path: joinPath(agent.path, getDocumentPath(documentToRemove)), type: "file" }}
          onClose={() => setDocumentToRemove(undefined)}
        />
      )}
    </TabPanel>
  );
}

const stateBadges = {
  pending: (
    <Badge>
      <Spinner /> Reading
    </Badge>
  ),
  ready: <Badge tone="success">Ready</Badge>,
  failed: <Badge tone="error">Failed</Badge>,
};

function DocumentLink({ slug, name, page }: { slug: string; name: string; page?: number }) {
  const { ws } = useShellContext();
  return <Link href={getEditorHref(ws, slug, getDocumentPath(name)) + (page ? `&page=${page}` : "")}>{name}</Link>;
}

function DocumentRow({ agent, document }: { agent: Agent; document: Schemas["ResolvedDocument"] }) {
  const { ws } = useShellContext();
  const details = [
    formatBytes(document.size),
    document.pages > 0 && formatCount(document.pages, "page"),
    document.error,
  ];
  return (
    <>
      <div className="grow">
        <DocumentLink slug={agent.slug} name={document.name} />
        <p className="muted small">{[...details, ...(document.notes ?? [])].filter(Boolean).join(" · ")}</p>
      </div>
      {stateBadges[document.state]}
      <ViewTextButton
        name={document.name}
        fileUrl={getFileUrl(ws, agent.path, getDocumentPath(document.name))}
        pageUrl={`/v1/ws/${ws}/agents/${agent.slug}/document-pages/${escapePath(document.name)}`}
      />
    </>
  );
}

function PassageSearch({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  const [q] = useSearchParam("q");
  const searchQuery = api.useQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/search",
    { params: { path: { ws, slug: agent.slug }, query: { q } } },
    { enabled: q !== "" },
  );
  return (
    <Section title="Search" description="See the passages that the agent would be given for a question.">
      <SearchForm label="Question" placeholder="Ask a question" />
      {q !== "" && (
        <QueryResult query={searchQuery}>
          {({ sources }) =>
            sources.length === 0 ? (
              <Note>No passage matches. Try other words.</Note>
            ) : (
              <ol className="list" aria-label="Passages">
                {sources.map((passage) => (
                  <li key={passage.chunk_id}>
                    <div className="grow stack tight">
                      <div className="row wrap">
                        <DocumentLink slug={agent.slug} name={passage.filename} page={passage.page_number} />
                        <span className="muted small">{passage.locator || `page ${passage.page_number}`}</span>
                      </div>
                      <p className="passage small">{passage.text}</p>
                    </div>
                  </li>
                ))}
              </ol>
            )
          }
        </QueryResult>
      )}
    </Section>
  );
}
