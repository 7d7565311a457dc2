import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, Download } from "lucide-react";
import { useState } from "react";
import { fetchOrThrow, type Schemas } from "../api/client";
import "../chat/chat.css";
import { IconButton } from "../ui/controls";
import { formatBytes } from "../ui/format";
import { createLazyComponent } from "../ui/lazy-component";
import { Dialog } from "../ui/overlays";
import { ErrorNote, Loading, Note } from "../ui/states";
import "./document-view.css";
import { decodeText } from "./file-content";

const PdfPages = createLazyComponent(() => import("../chat/pdf-pages"));

/** The number of leading bytes of a text file that are shown as its original. */
const maxSourceBytes = 200_000;

type Props = {
  name: string;
  /** The URL of the original file. */
  fileUrl: string;
  /** The URL of the extracted text, without the page parameter. */
  pageUrl: string;
  onClose: () => void;
};

/** Shows the extracted text of a document beside its original, one page at a time. */
export default function DocumentView({ name, fileUrl, pageUrl, onClose }: Props) {
  const [page, setPage] = useState(1);
  const { data, error, isPlaceholderData } = useQuery({
    queryKey: ["document-page", pageUrl, page],
    queryFn: async ({ signal }) =>
      (await (await fetchOrThrow(`${pageUrl}?page=${page}`, { signal })).json()) as Schemas["DocumentPage"],
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) => state.data?.state === "pending" && 1_000,
  });
  return (
    <Dialog title={name} onClose={onClose} wide>
      <div className="document-view stack">
        <ErrorNote error={error} />
        {data?.error && <Note tone="error">{data.error}</Note>}
        {data && data.notes.length > 0 && (
          <Note tone="warning">
            {data.notes.map((note, i) => (
              <p key={i}>{note}</p>
            ))}
          </Note>
        )}
        <div className="document-toolbar row wrap">
          {data && data.pageCount > 1 && <Pager page={page} pageCount={data.pageCount} onChange={setPage} />}
          <a className="button" href={fileUrl} download>
            <Download /> Download
          </a>
        </div>
        {data ? (
          <div className="document-panes">
            <section aria-label="Original">
              <h3>Original</h3>
              <Original name={name} url={fileUrl} page={data.pageCount > 0 ? data.page : undefined} />
            </section>
            <section aria-label="Extracted text" aria-busy={isPlaceholderData}>
              <h3>Extracted text {data.locator && <span className="muted small">{data.locator}</span>}</h3>
              {data.text.trim() ? (
                <TextPane key={data.page} text={data.text} />
              ) : (
                <p className="muted">{emptyMessages[data.state]}</p>
              )}
            </section>
          </div>
        ) : (
          !error && <Loading />
        )}
      </div>
    </Dialog>
  );
}

const emptyMessages = {
  pending: "The document is being read…",
  ready: "No text was found on this page.",
  failed: "No text was extracted, so the agent cannot use this document.",
};

function Pager({ page, pageCount, onChange }: { page: number; pageCount: number; onChange: (page: number) => void }) {
  const [typedText, setTypedText] = useState<string>();
  function handleInput(text: string) {
    setTypedText(text);
    if (/^[1-9]\d*$/.test(text)) onChange(Math.min(Number(text), pageCount));
  }
  function selectPage(selectedPage: number) {
    setTypedText(undefined);
    onChange(selectedPage);
  }
  return (
    <div className="row">
      <IconButton label="Previous page" icon={ChevronLeft} disabled={page <= 1} onClick={() => selectPage(page - 1)} />
      <input
        className="input"
        aria-label="Page number"
        inputMode="numeric"
        value={typedText ?? page}
        onChange={(event) => handleInput(event.target.value)}
        onBlur={() => setTypedText(undefined)}
      />
      <span>of {pageCount.toLocaleString("en")}</span>
      <IconButton
        label="Next page"
        icon={ChevronRight}
        disabled={page >= pageCount}
        onClick={() => selectPage(page + 1)}
      />
    </div>
  );
}

function TextPane({ text }: { text: string }) {
  return (
    <pre className="document-text" dir="auto" tabIndex={0}>
      {text}
    </pre>
  );
}

const downloadHint = <p className="muted">This file cannot be shown here. Download it to compare.</p>;

/** Shows the file as pixels or as plain text, so none of its markup or scripts take effect. */
function Original({ name, url, page }: { name: string; url: string; page?: number }) {
  const [hasImageFailed, setImageFailed] = useState(false);
  if (/\.pdf$/i.test(name)) return <PdfPages url={url} page={page} />;
  if (hasImageFailed || /\.(rtf|tiff?|msg|epub|(doc|xls|ppt)[xm]?|od[tsp])$/i.test(name)) return downloadHint;
  if (/\.(png|jpe?g|gif|webp|avif|bmp)$/i.test(name))
    return <img className="chat-pdf" src={url} alt={name} onError={() => setImageFailed(true)} />;
  return <SourceText url={url} />;
}

function SourceText({ url }: { url: string }) {
  const { data, isPending } = useQuery({
    queryKey: ["document-source", url],
    queryFn: async ({ signal }) => {
      const response = await fetchOrThrow(url, { headers: { Range: `bytes=0-${maxSourceBytes}` }, signal });
      const bytes = new Uint8Array(await response.arrayBuffer());
      const isTruncated = bytes.length > maxSourceBytes;
      return { text: decodeText(bytes, isTruncated), isTruncated };
    },
  });
  if (isPending) return <Loading />;
  if (data?.text === undefined) return downloadHint;
  return (
    <>
      <TextPane text={data.text} />
      {data.isTruncated && <p className="muted small">Only the first {formatBytes(maxSourceBytes)} are shown.</p>}
    </>
  );
}
