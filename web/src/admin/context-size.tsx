import { useState } from "react";
import { api, client, type Schemas } from "../api/client";
import { Select, TextField } from "../ui/controls";
import { formatCount } from "../ui/format";
import { FormDialog } from "../ui/overlays";

const path = "/v1/admin/providers/{name}/context-size";

const sourceLabels: Record<NonNullable<Schemas["ContextReport"]["source"]>, string> = {
  setting: "set by an administrator",
  rejection: "stated by the provider when it rejected a request",
  estimate: "estimated from a rejected request",
  listing: "from the provider's model list",
  ollama: "requested from Ollama by default",
};

/** Queries the context size of model, or of the provider's default model if it is empty. */
function useContextReport(name: string, model = "") {
  return api.useQuery("get", path, { params: { path: { name }, query: { model } } });
}

export function ContextSizeSummary({ name, model }: { name: string; model?: string }) {
  const report = useContextReport(name, model).data;
  if (!report?.model) return null;
  const size = report.source ? `${formatCount(report.tokens, "token")}, ${sourceLabels[report.source]}` : "unknown";
  return (
    <p className="muted small">
      Context size of {report.model}: {size}
    </p>
  );
}

export function ContextSizeDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const [model, setModel] = useState("");
  const [editedTokens, setEditedTokens] = useState<string>();
  const report = useContextReport(name).data;
  const listedModels = api.useQuery("get", "/v1/providers/{name}/models", { params: { path: { name } } }).data?.models;
  const settings = new Map(report?.settings.map((setting) => [setting.model ?? "", setting.tokens]));
  const models = new Set(["", ...settings.keys(), report?.model ?? "", ...(listedModels ?? [])]);
  const tokens = editedTokens ?? String(settings.get(model) ?? "");

  function formatOption(option: string): string {
    const setting = settings.get(option);
    return (option || "All models") + (setting ? `: ${formatCount(setting, "token")}` : "");
  }
  return (
    <FormDialog
      title={`Context size for ${name}`}
      action="Save"
      onClose={onClose}
      onSubmit={() => client.PUT(path, { params: { path: { name } }, body: { model, tokens: Number(tokens) } })}
    >
      <Select
        label="Applies to"
        value={model}
        onChange={({ target }) => {
          setModel(target.value);
          setEditedTokens(undefined);
        }}
      >
        {[...models].map((option) => (
          <option key={option} value={option}>
            {formatOption(option)}
          </option>
        ))}
      </Select>
      <TextField
        label="Tokens"
        type="number"
        min={2048}
        placeholder="Automatic"
        hint="Roost fits each request into this size. On Ollama, a larger size needs more memory."
        value={tokens}
        onChange={({ target }) => setEditedTokens(target.value)}
      />
      <ContextSizeSummary name={name} model={model} />
    </FormDialog>
  );
}
