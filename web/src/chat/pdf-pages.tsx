import { ChevronLeft, ChevronRight } from "lucide-react";
import { getDocument, GlobalWorkerOptions, type PDFDocumentProxy, type RenderTask } from "pdfjs-dist";
import workerUrl from "pdfjs-dist/build/pdf.worker.min.mjs?url";
import { useEffect, useRef, useState } from "react";
import { IconButton } from "../ui/controls";
import { Loading, Note } from "../ui/states";

GlobalWorkerOptions.workerSrc = workerUrl;

/** The maximum canvas width and height in pixels, regardless of the page's declared size. */
const maxCanvasDimension = 4096;

type Props = {
  url: string;
  initialPage?: number;
  /** If set, only this page is shown, without a pager. */
  page?: number;
};

export default function PdfPages({ url, initialPage = 1, page: fixedPage }: Props) {
  const [pdf, setPdf] = useState<PDFDocumentProxy>();
  const [failed, setFailed] = useState(false);
  const [requestedPage, setRequestedPage] = useState(initialPage);

  useEffect(() => {
    // Fetch only the byte ranges that a page needs. The Content Security Policy forbids WebAssembly.
    const task = getDocument({ url, disableAutoFetch: true, disableStream: true, useWasm: false });
    task.promise.then(setPdf, () => setFailed(!task.destroyed));
    return () => void task.destroy();
  }, [url]);

  if (failed)
    return <Note tone="warning">This document cannot be shown. It may be damaged, or have been moved or deleted.</Note>;
  if (!pdf) return <Loading />;
  const page = Math.min(fixedPage ?? requestedPage, pdf.numPages);
  if (fixedPage) return <PdfPage key={page} pdf={pdf} pageNumber={page} />;
  return (
    <>
      <div className="chat-pager row">
        <IconButton
          label="Previous page"
          icon={ChevronLeft}
          disabled={page === 1}
          onClick={() => setRequestedPage(page - 1)}
        />
        <span role="status">
          Page {page} of {pdf.numPages}
        </span>
        <IconButton
          label="Next page"
          icon={ChevronRight}
          disabled={page === pdf.numPages}
          onClick={() => setRequestedPage(page + 1)}
        />
      </div>
      <PdfPage key={page} pdf={pdf} pageNumber={page} />
    </>
  );
}

function PdfPage({ pdf, pageNumber }: { pdf: PDFDocumentProxy; pageNumber: number }) {
  const canvasRef = useRef<HTMLCanvasElement>(null);
  const [text, setText] = useState<string>();
  const [failed, setFailed] = useState(false);

  useEffect(() => {
    const canvas = canvasRef.current!;
    let task: RenderTask | undefined;
    async function renderPage() {
      const page = await pdf.getPage(pageNumber);
      if (!canvas.isConnected) return;
      const { width, height } = page.getViewport({ scale: 1 });
      const displayScale = (canvas.clientWidth * Math.max(2, devicePixelRatio)) / width;
      const viewport = page.getViewport({
        scale: Math.min(displayScale, maxCanvasDimension / Math.max(width, height)),
      });
      canvas.width = viewport.width;
      canvas.height = viewport.height;
      task = page.render({ canvas, viewport });
      await task.promise;
      const { items } = await page.getTextContent();
      setText(items.map((item) => ("str" in item ? item.str : "")).join(" "));
    }
    renderPage().catch(() => setFailed(true));
    return () => task?.cancel();
  }, [pdf, pageNumber]);

  if (failed) return <Note tone="warning">This page cannot be rendered. Download the document to read it.</Note>;
  // Screen readers read the canvas's fallback content.
  return (
    <canvas ref={canvasRef} className="chat-pdf" width={612} height={792}>
      {text}
    </canvas>
  );
}
