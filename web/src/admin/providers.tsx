import { Cpu, Ellipsis, Pencil, Plus, Ruler, Star, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, client, type Schemas } from "../api/client";
import { Button, IconButton } from "../ui/controls";
import { Avatar, Page } from "../ui/layout";
import { Dialog, FormDialog, Menu, MenuItem } from "../ui/overlays";
import { Badge, EmptyState, QueryResult, getErrorMessage, Note } from "../ui/states";
import { showToast } from "../ui/toast";
import { ContextSizeDialog, ContextSizeSummary } from "./context-size";
import { ProviderForm } from "./provider-form";
import { providerKinds, type Provider } from "./provider-kinds";

type ProviderListResponse = Schemas["ProviderList"];

export default function Providers() {
  const providers = api.useQuery("get", "/v1/admin/providers");
  const [isAddOpen, setAddOpen] = useState(false);
  return (
    <Page
      title="Providers"
      description="The services that run your agents' models. A change applies to the next message."
      actions={
        <Button tone="primary" icon={Plus} onClick={() => setAddOpen(true)}>
          Add provider
        </Button>
      }
    >
      <QueryResult query={providers}>{(list) => <ProviderList list={list} />}</QueryResult>
      {isAddOpen && <ProviderDialog onClose={() => setAddOpen(false)} />}
    </Page>
  );
}

function ProviderList({ list }: { list: ProviderListResponse }) {
  if (list.items.length === 0)
    return (
      <EmptyState icon={Cpu} title="No provider yet">
        Agents answer by citing passages from their documents. Add a provider to have a model write the answers.
      </EmptyState>
    );
  return (
    <>
      <ul className="list">
        {list.items.map((provider) => (
          <ProviderRow key={provider.name} provider={provider} list={list} />
        ))}
      </ul>
      {list.defaultIsFixed && <Note>ROOST_MODEL sets the default provider, so it can't be chosen here.</Note>}
    </>
  );
}

function ProviderRow({ provider, list }: { provider: Provider; list: ProviderListResponse }) {
  const { name, kind, baseUrl, defaultModel, hasKey, fromEnvironment } = provider;
  const [dialog, setDialog] = useState<"edit" | "context" | "remove">();
  const [isRemoved, setRemoved] = useState(false);
  const closeDialog = () => setDialog(undefined);
  const requestInit = { params: { path: { name } } };
  const makeDefault = api.useMutation("post", "/v1/admin/providers/{name}/default", {
    onError: (error) => showToast(getErrorMessage(error)),
  });
  const canBeDefault = name !== list.default && !list.defaultIsFixed;
  const details = [providerKinds[kind].label, baseUrl, defaultModel, hasKey ? "Has a key" : "No key"];
  return (
    <li className="row">
      <Avatar name={name} />
      <div className="grow provider-facts">
        <div className="row wrap">
          <strong>{name}</strong>
          {name === list.default && <Badge tone="success">Default</Badge>}
          {fromEnvironment && <Badge>Set in the environment</Badge>}
        </div>
        <p className="muted small">{details.filter(Boolean).join(" · ")}</p>
        {/* A removed provider's size must not be refetched. */}
        {dialog !== "remove" && !isRemoved && <ContextSizeSummary name={name} />}
      </div>
      <Menu trigger={<IconButton label={`Actions for ${name}`} icon={Ellipsis} />}>
        {canBeDefault && (
          <MenuItem icon={Star} onSelect={() => makeDefault.mutate(requestInit)}>
            Make default
          </MenuItem>
        )}
        <MenuItem icon={Ruler} onSelect={() => setDialog("context")}>
          Context size
        </MenuItem>
        {!fromEnvironment && (
          <>
            <MenuItem icon={Pencil} onSelect={() => setDialog("edit")}>
              Edit or test
            </MenuItem>
            <MenuItem icon={Trash2} danger onSelect={() => setDialog("remove")}>
              Remove
            </MenuItem>
          </>
        )}
      </Menu>
      {dialog === "context" && <ContextSizeDialog name={name} onClose={closeDialog} />}
      {dialog === "edit" && <ProviderDialog provider={provider} onClose={closeDialog} />}
      {dialog === "remove" && (
        <FormDialog
          title={`Remove ${name}?`}
          action="Remove"
          danger
          onClose={closeDialog}
          onSubmit={() => client.DELETE("/v1/admin/providers/{name}", requestInit).then(() => setRemoved(true))}
        >
          <p>
            {list.items.length === 1
              ? "It is the last provider, so agents will go back to citing passages from their documents."
              : "Agents that use it will stop answering until you select another model for them."}
            {hasKey && " Its key is deleted."}
          </p>
        </FormDialog>
      )}
    </li>
  );
}

function ProviderDialog({ provider, onClose }: { provider?: Provider; onClose: () => void }) {
  return (
    <Dialog title={provider ? `Edit ${provider.name}` : "Add a provider"} onClose={onClose}>
      <ProviderForm provider={provider} onSaved={onClose} cancelControl={<Button onClick={onClose}>Cancel</Button>} />
    </Dialog>
  );
}
