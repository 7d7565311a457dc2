import { FileText } from "lucide-react";
import { memo, useState } from "react";
import { groupCitations, formatLocation, type Citation } from "./citation";
import type { Passage } from "./exchange";
import { SourceView } from "./source-view";
import type { SessionPath } from "./transcript";

const initialVisibleCount = 4;

export const Sources = memo(function Sources({ path, passages }: { path: SessionPath; passages: Passage[] }) {
  const [isExpanded, setExpanded] = useState(false);
  const [selectedCitation, setSelectedCitation] = useState<Citation>();
  const citations = groupCitations(passages);
  const visibleCitations = isExpanded ? citations : citations.slice(0, initialVisibleCount);
  return (
    <div className="chat-sources row wrap" role="group" aria-label="Sources">
      {visibleCitations.map((citation, i) => (
        <button
          key={i}
          type="button"
          className="chat-chip"
          title={citation.filename}
          onClick={() => setSelectedCitation(citation)}
        >
          <FileText />
          <span className="truncate">{citation.filename.split("/").at(-1)}</span>{" "}
          <span className="muted truncate">{formatLocation(citation)}</span>
        </button>
      ))}
      {citations.length > initialVisibleCount && (
        <button type="button" className="chat-chip" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
          {isExpanded ? "Show fewer" : `${citations.length - initialVisibleCount} more`}
        </button>
      )}
      {selectedCitation && (
        <SourceView path={path} citation={selectedCitation} onClose={() => setSelectedCitation(undefined)} />
      )}
    </div>
  );
});
