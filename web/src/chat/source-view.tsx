import { Download } from "lucide-react";
import { api, escapePath } from "../api/client";
import { Dialog } from "../ui/overlays";
import { createLazyComponent } from "../ui/lazy-component";
import { Loading, getErrorMessage, Note } from "../ui/states";
import { isPdf, formatLocation, splitByQuotes, type Citation } from "./citation";
import { getSessionUrl, type SessionPath } from "./transcript";

const PdfPages = createLazyComponent(() => import("./pdf-pages"));

type Props = { path: SessionPath; citation: Citation };

/** Shows the document of citation at the cited page. */
export function SourceView({ path, citation, onClose }: Props & { onClose: () => void }) {
  const url = `${getSessionUrl(path)}/${citation.isAttachment ? "files" : "sources"}/${escapePath(citation.filename)}`;
  const heading = (
    <div className="row">
      <h3 className="grow">Cited from {formatLocation(citation)}</h3>
      <a className="button" href={url} download>
        <Download /> Download
      </a>
    </div>
  );
  return (
    <Dialog title={citation.filename} onClose={onClose} wide>
      {isPdf(citation) ? (
        <div className="chat-source">
          <div className="stack tight">
            <PdfPages url={url} initialPage={citation.page} />
          </div>
          <div className="stack">
            {heading}
            <Quotes citation={citation} />
          </div>
        </div>
      ) : (
        <>
          {heading}
          {citation.isAttachment ? <Quotes citation={citation} /> : <CitedSection path={path} citation={citation} />}
        </>
      )}
    </Dialog>
  );
}

function Quotes({ citation }: { citation: Citation }) {
  return citation.quotes.map((quote) => (
    <blockquote key={quote} className="chat-quote" dir="auto">
      {quote}
    </blockquote>
  ));
}

const scrollToMark = (mark: HTMLElement | null) => void mark?.scrollIntoView({ block: "nearest" });

/** Shows the current text of the cited section, or only the quotes if the section no longer contains them. */
function CitedSection({ path, citation }: Props) {
  const { data, error } = api.useQuery("get", "/v1/ws/{ws}/agent/sessions/{sessionId}/source-pages/{name}", {
    params: { path: { ...path, name: citation.filename }, query: { page: citation.page } },
  });
  if (!data && !error) return <Loading />;
  const segments = splitByQuotes(data?.text ?? "", citation.quotes);
  if (segments.length === 1)
    return (
      <>
        <Note tone="warning">
          {error ? getErrorMessage(error) : "The document has changed since."} This is what was quoted.
        </Note>
        <Quotes citation={citation} />
      </>
    );
  return (
    <p className="chat-section" dir="auto" tabIndex={0}>
      {segments.map((segment, i) =>
        i % 2 === 0 ? (
          segment
        ) : (
          <mark key={i} ref={i === 1 ? scrollToMark : undefined}>
            {segment}
          </mark>
        ),
      )}
    </p>
  );
}
