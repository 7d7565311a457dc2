import { useState } from "react";
import { useLocation } from "wouter";
import { getAgentHref } from "../agents/paths";
import { Section } from "../agents/section";
import { api, client, hasStatus, type Schemas } from "../api/client";
import { getWorkspaceLabel, useShellContext } from "../shell/context";
import { Button, Select, TextField, type FormFields } from "../ui/controls";
import { toSlug, formatRelativeTime } from "../ui/format";
import { Avatar } from "../ui/layout";
import { FormDialog } from "../ui/overlays";
import { ErrorNote, QueryResult, LoadMoreButton } from "../ui/states";
import { useShareRequests } from "./nav";
import { ContentsSummary } from "./preview";
import { formatSender } from "./replicas";

type ShareRequest = Schemas["ShareRequest"];

export function ShareRequests() {
  const list = useShareRequests();
  return (
    <QueryResult query={list}>
      {(requests) =>
        requests.length > 0 && (
          <Section title="Offered to you" description="Nothing is copied until you accept and choose a workspace.">
            <ul className="list shares" aria-label="Requests">
              {requests.map((request) => (
                <RequestRow key={request.id} request={request} />
              ))}
            </ul>
            <LoadMoreButton query={list} />
          </Section>
        )
      }
    </QueryResult>
  );
}

function RequestRow({ request }: { request: ShareRequest }) {
  const [isAcceptOpen, setAcceptOpen] = useState(false);
  const declineMutation = api.useMutation("post", "/v1/share-requests/{id}/decline");
  const params = { path: { id: request.id } };
  return (
    <li>
      <Avatar name={request.name} />
      <div className="grow">
        <strong>{request.name}</strong>
        <p className="muted small">
          From {formatSender(request.from)} · {formatRelativeTime(request.createdAt)}
        </p>
      </div>
      <div className="row">
        <Button tone="quiet" busy={declineMutation.isPending} onClick={() => declineMutation.mutate({ params })}>
          Decline
        </Button>
        <Button tone="primary" onClick={() => setAcceptOpen(true)}>
          Review and accept
        </Button>
      </div>
      <ErrorNote error={declineMutation.error} />
      {isAcceptOpen && <AcceptDialog request={request} onClose={() => setAcceptOpen(false)} />}
    </li>
  );
}

function AcceptDialog({ request, onClose }: { request: ShareRequest; onClose: () => void }) {
  const { workspaces, workspace, personalWorkspace, canEdit } = useShellContext();
  const [, navigate] = useLocation();
  const params = { path: { id: request.id } };
  const preview = api.useQuery(
    "get",
    "/v1/share-requests/{id}/preview",
    { params },
    { gcTime: 0, staleTime: "static" },
  );
  async function acceptShare({ getText }: FormFields) {
    const targetWorkspace = workspaces.find(({ id }) => id === getText("workspace")) ?? personalWorkspace;
    const body = { toWorkspaceId: targetWorkspace.id, mountPath: getText("path").trim() };
    if (!preview.data) throw new Error("You can accept once its contents are shown above.");
    const header = { "If-Match": preview.data.etag };
    const { data } = await client
      .POST("/v1/share-requests/{id}/accept", { params: { ...params, header }, body })
      .catch(async (error: unknown) => {
        if (hasStatus(error, 412)) await preview.refetch();
        throw error;
      });
    const slug = data?.replica.agentSlug;
    navigate(slug ? getAgentHref(targetWorkspace.slug, slug) : `/w/${targetWorkspace.slug}/drive`);
  }
  return (
    <FormDialog title={`Accept ${request.name}?`} action="Accept" wide onClose={onClose} onSubmit={acceptShare}>
      <p className="muted small">
        You get a read-only copy that follows the edits of {formatSender(request.from)}. Your chats, memory and keys
        stay yours. Accepting grants the permissions listed here; any added later require your review.
      </p>
      <ContentsSummary contents={preview.data} error={preview.error} />
      <div className="destination">
        <Select label="Workspace" name="workspace" defaultValue={(canEdit ? workspace : personalWorkspace).id}>
          {workspaces
            .filter(({ role }) => role !== "viewer")
            .map((w) => (
              <option key={w.id} value={w.id}>
                {getWorkspaceLabel(w)}
              </option>
            ))}
        </Select>
        <TextField
          label="Path"
          name="path"
          hint="A new folder in that workspace's drive."
          defaultValue={`shared/${toSlug(request.name) || "folder"}`}
          required
        />
      </div>
    </FormDialog>
  );
}
