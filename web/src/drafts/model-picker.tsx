import { useId, useState } from "react";
import { Link } from "wouter";
import { api } from "../api/client";
import { useShellContext } from "../shell/context";
import { Select, TextField } from "../ui/controls";
import { ErrorNote, Note } from "../ui/states";
import type { Editor } from "./editor";

export function ModelPicker({ editor: { values, setValues } }: { editor: Editor }) {
  const listId = useId();
  const [wasFocused, setWasFocused] = useState(false); // listing models calls the provider, so defer it until focus
  const providers = api.useQuery("get", "/v1/providers");
  const availableProviders = providers.data?.items ?? [];
  const name = values.llm ?? providers.data?.default ?? "";
  const provider = availableProviders.find((p) => p.name === name);
  const models = api.useQuery(
    "get",
    "/v1/providers/{name}/models",
    { params: { path: { name } } },
    { enabled: wasFocused && !!provider },
  );
  if (providers.error && !providers.data) return <ErrorNote error={providers.error} />;
  if (providers.data && availableProviders.length === 0) return <NoProvider />;

  const model = values.model_config?.model;
  const selectModel = (llm: string, model: string) =>
    setValues({ llm, model_config: { ...values.model_config, model: model || undefined } });
  return (
    <div className="draft-field-row">
      <Select label="Provider" value={name} onChange={({ target }) => selectModel(target.value, "")}>
        {!provider && <option value={name}>{providers.data && `${name} (not set up)`}</option>}
        {availableProviders.map((p) => (
          <option key={p.name}>{p.name}</option>
        ))}
      </Select>
      <TextField
        label="Model"
        list={listId}
        autoComplete="off"
        spellCheck={false}
        placeholder={provider?.defaultModel ? `Default: ${provider.defaultModel}` : "Choose or type a model"}
        hint={models.error ? "Its models could not be listed. Type a name." : undefined}
        value={typeof model === "string" ? model : ""}
        onFocus={() => setWasFocused(true)}
        onChange={({ target }) => selectModel(name, target.value.trim())}
      />
      <datalist id={listId}>
        {models.data?.models.map((id) => (
          <option key={id} value={id} />
        ))}
      </datalist>
    </div>
  );
}

function NoProvider() {
  const { user } = useShellContext();
  return (
    <Note>
      No model provider is set up, so answers will quote passages from your documents.{" "}
      {user.admin ? <Link href="/admin/providers">Add a provider</Link> : "An administrator can add one."}
    </Note>
  );
}
