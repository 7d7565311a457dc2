import { KeyRound, Plus } from "lucide-react";
import { useRef, useState } from "react";
import { Link } from "wouter";
import { api, client, cursorPagination, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatRelativeTime } from "../ui/format";
import { Page } from "../ui/layout";
import { FormDialog } from "../ui/overlays";
import { Badge, EmptyState } from "../ui/states";
import { NewKeyDialog, type CreatedKey } from "./new-key";
import { ClientConfig } from "./client-config";
import { CopyableText, getDisplayName, PagedList, SecretDialog } from "./components";

export default function ApiKeys() {
  const { ws, isOwner, workspace } = useShellContext();
  const keys = api.useInfiniteQuery("get", "/v1/ws/{ws}/keys", { params: { path: { ws } } }, cursorPagination);
  const [isCreateOpen, setCreateOpen] = useState(false);
  const triggerRef = useRef<HTMLButtonElement>(null);
  const [createdKey, setCreatedKey] = useState<CreatedKey>();
  const ownerLabel = isOwner && !workspace.personal ? "Everyone’s" : "Your";
  return (
    <Page
      title="API keys"
      description={
        <>
          {ownerLabel} keys for this workspace. The <Link href="/reference">API reference</Link> lists what they can
          call.
        </>
      }
      actions={
        <Button icon={Plus} ref={triggerRef} tone="primary" onClick={() => setCreateOpen(true)}>
          New key
        </Button>
      }
      narrow
    >
      <PagedList
        label="API keys"
        query={keys}
        empty={
          <EmptyState icon={KeyRound} title="No keys yet">
            Create a key to let a script or another app use this workspace. It can never do more than you can.
          </EmptyState>
        }
      >
        {(key) => <KeyRow key={key.id} apiKey={key} />}
      </PagedList>
      <ClientConfig />
      {isCreateOpen && <NewKeyDialog onCreated={setCreatedKey} onClose={() => setCreateOpen(false)} />}
      {createdKey && !isCreateOpen && (
        <SecretDialog triggerRef={triggerRef} title="Your new key" onClose={() => setCreatedKey(undefined)}>
          <CopyableText name="Key" text={createdKey.key} />
          <h3>Try it</h3>
          <CopyableText name="Command" text={createdKey.curl} />
        </SecretDialog>
      )}
    </Page>
  );
}

function KeyRow({ apiKey: { id, name, scopes, personal, createdBy, createdAt } }: { apiKey: Schemas["ApiKey"] }) {
  const { ws } = useShellContext();
  const [isRevokeOpen, setRevokeOpen] = useState(false);
  return (
    <li>
      <div className="grow stack tight">
        <div className="row wrap">
          <strong>{name}</strong>
          {scopes.map((scope) => (
            <Badge key={scope}>{scope}</Badge>
          ))}
          {personal && <Badge tone="warning">Personal</Badge>}
        </div>
        <p className="muted small">
          Created by {getDisplayName(createdBy)} · {formatRelativeTime(createdAt)}
        </p>
      </div>
      <Button tone="quiet" aria-label={`Revoke ${name}`} onClick={() => setRevokeOpen(true)}>
        Revoke
      </Button>
      {isRevokeOpen && (
        <FormDialog
          title={`Revoke ${name}?`}
          action="Revoke"
          danger
          onClose={() => setRevokeOpen(false)}
          onSubmit={() => client.DELETE("/v1/ws/{ws}/keys/{id}", { params: { path: { ws, id } } })}
        >
          <p>Clients that use this key lose access immediately. This cannot be undone.</p>
        </FormDialog>
      )}
    </li>
  );
}
