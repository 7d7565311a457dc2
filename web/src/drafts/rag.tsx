import { Choice } from "../ui/controls";
import type { Editor } from "./editor";

const modes = [
  {
    id: "vector",
    label: "Search passages",
    hint: "Finds the passages that best match each question. It suits most documents.",
  },
  {
    id: "pageindex",
    label: "Page index",
    hint: "Ranks whole sections by the table of contents. It suits long manuals and reports.",
  },
  {
    id: "off",
    label: "No search",
    hint: "The model opens documents itself, page by page. It suits a few short files.",
  },
];

export function RagMode({ editor: { values, setValues } }: { editor: Editor }) {
  const selectedMode = values.use_vector ? values.vector_config?.rag_mode : "off";
  const selectMode = (id: string) =>
    setValues(
      id === "off"
        ? { use_vector: false }
        : { use_vector: true, vector_config: { ...values.vector_config, rag_mode: id } },
    );
  return (
    <>
      <p className="muted">How the agent finds answers in its documents.</p>
      <div className="stack tight" role="radiogroup" aria-label="RAG mode">
        {modes.map(({ id, label, hint }) => (
          <div key={id} className="card draft-option">
            <Choice
              type="radio"
              name="rag"
              label={label}
              hint={hint}
              checked={id === selectedMode}
              onChange={() => selectMode(id)}
            />
          </div>
        ))}
      </div>
    </>
  );
}
