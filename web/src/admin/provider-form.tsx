import { useMutation } from "@tanstack/react-query";
import { PlugZap } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, client, type Schemas } from "../api/client";
import { Button, Choice, Form, TextField } from "../ui/controls";
import { formatCount } from "../ui/format";
import { ErrorNote, Note } from "../ui/states";
import { providerKinds, type ProviderKind, type Provider } from "./provider-kinds";
import "./providers.css";

type Settings = Required<Schemas["NewProvider"]>;

type ProviderFormProps = {
  /** The provider to edit. If undefined, the form creates one. */
  provider?: Provider;
  onSaved: () => void;
  /** The control that exits the form without saving. */
  cancelControl: ReactNode;
};

function createDefaultSettings(kind: ProviderKind): Settings {
  const baseUrl = kind === "ollama" ? "http://127.0.0.1:11434" : "";
  return { kind, name: kind === "compatible" ? "" : kind, baseUrl, key: "", defaultModel: "" };
}

export function ProviderForm({ provider, onSaved, cancelControl }: ProviderFormProps) {
  const [settings, setSettings] = useState<Settings>({ ...createDefaultSettings("openai"), ...provider });
  const [models, setModels] = useState<string[]>([]);
  const { kind, name, baseUrl, key, defaultModel } = settings;
  const usesStoredKey = provider?.hasKey === true && baseUrl === provider.baseUrl;
  const body = { kind, name, baseUrl, defaultModel, key: usesStoredKey && key === "" ? undefined : key };

  const testMutation = api.useMutation("post", "/v1/admin/providers/test");
  const saveMutation = useMutation({
    mutationFn: () =>
      provider
        ? client.PUT("/v1/admin/providers/{name}", { params: { path: { name } }, body })
        : client.POST("/v1/admin/providers", { body }),
    onSuccess: onSaved,
  });

  /** Applies patch and clears the test result, which is valid only for the previous settings. */
  function updateSettings(patch: Partial<Settings>) {
    setSettings({ ...settings, ...patch });
    if ("baseUrl" in patch || "key" in patch) setModels([]);
    testMutation.reset();
    saveMutation.reset();
  }
  const bindField = (field: keyof Settings) => ({
    value: settings[field],
    onChange: (event: { target: { value: string } }) => updateSettings({ [field]: event.target.value }),
    autoComplete: "off",
    autoCapitalize: "none",
    spellCheck: false,
  });
  function runTest(form: HTMLFormElement | null) {
    saveMutation.reset();
    if (form?.reportValidity()) testMutation.mutate({ body }, { onSuccess: (result) => setModels(result.models) });
  }

  const isSelfHosted = kind === "compatible" || kind === "ollama";
  return (
    <Form onSubmit={() => saveMutation.mutate()}>
      {!provider && (
        <KindPicker kind={kind} onSelect={(selectedKind) => updateSettings(createDefaultSettings(selectedKind))} />
      )}
      {(isSelfHosted || provider?.baseUrl) && (
        <div className="provider-address">
          {!provider && (
            <TextField
              label="Name"
              required
              placeholder="local"
              pattern="[a-z][a-z0-9_\-]{0,31}"
              title="Lower-case letters, digits, - and _"
              hint="In lower case."
              {...bindField("name")}
            />
          )}
          <TextField
            label="Base URL"
            type="url"
            required={isSelfHosted}
            placeholder="http://127.0.0.1:8080/v1"
            hint="Must be reachable from the Roost server."
            {...bindField("baseUrl")}
          />
        </div>
      )}
      <TextField
        label={isSelfHosted ? "API key (optional)" : "API key"}
        type="password"
        required={!isSelfHosted && !usesStoredKey}
        hint={getKeyHint(kind, provider, usesStoredKey)}
        {...bindField("key")}
        autoComplete="new-password"
      />
      <TextField
        label="Default model"
        placeholder={isSelfHosted ? "The first listed model" : `Default for ${providerKinds[kind].label}`}
        hint="Used by agents that specify no model. Press Test to list the models."
        {...bindField("defaultModel")}
      />
      <ModelPicker
        models={models}
        selected={defaultModel}
        onSelect={(model) => updateSettings({ defaultModel: model })}
      />
      {testMutation.data && <TestResult result={testMutation.data} model={defaultModel} />}
      <ErrorNote error={testMutation.error ?? saveMutation.error} />
      <div className="row wrap">
        <Button icon={PlugZap} busy={testMutation.isPending} onClick={(event) => runTest(event.currentTarget.form)}>
          Test
        </Button>
        <span className="grow" />
        {cancelControl}
        <Button type="submit" tone="primary" busy={saveMutation.isPending}>
          Save
        </Button>
      </div>
    </Form>
  );
}

function getKeyHint(kind: ProviderKind, provider: Provider | undefined, usesStoredKey: boolean): string {
  if (usesStoredKey) return "A key is stored. Leave this empty to keep it.";
  if (provider?.hasKey) return "The URL has changed, so the stored key will be dropped. Enter one if it is needed.";
  const { apiKeysUrl } = providerKinds[kind];
  return `${apiKeysUrl ? `Create one at ${apiKeysUrl}. ` : ""}It is stored encrypted, and never shown again.`;
}

function TestResult({ result, model }: { result: Schemas["ProviderTrial"]; model: string }) {
  if (result.problem) return <Note tone="error">{result.problem}</Note>;
  return (
    <Note tone="success">
      {model
        ? `Connected, and ${model} answered.`
        : `Connected. It has ${formatCount(result.models.length, "chat model")}.`}
    </Note>
  );
}

function KindPicker({ kind, onSelect }: { kind: ProviderKind; onSelect: (kind: ProviderKind) => void }) {
  return (
    <div className="provider-kinds" role="radiogroup" aria-label="Provider type">
      {(Object.keys(providerKinds) as ProviderKind[]).map((option) => (
        <Choice
          key={option}
          type="radio"
          name="kind"
          label={providerKinds[option].label}
          hint={providerKinds[option].hint}
          checked={option === kind}
          onChange={() => onSelect(option)}
        />
      ))}
    </div>
  );
}

/** Lists models, filtered by selected as a substring unless it is an exact model name. */
function ModelPicker({
  models,
  selected,
  onSelect,
}: {
  models: string[];
  selected: string;
  onSelect: (name: string) => void;
}) {
  const matchingModels = models.filter((model) => model.toLowerCase().includes(selected.toLowerCase()));
  const visibleModels = models.includes(selected) || matchingModels.length === 0 ? models : matchingModels;
  if (visibleModels.length === 0) return null;
  return (
    <div className="provider-models" role="radiogroup" aria-label="Models">
      {visibleModels.map((model) => (
        <Choice
          key={model}
          type="radio"
          name="model"
          label={model}
          checked={model === selected}
          onChange={() => onSelect(model)}
        />
      ))}
    </div>
  );
}
