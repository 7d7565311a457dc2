import { useQuery } from "@tanstack/react-query";
import { Ellipsis, Pencil, SquarePen, Trash2 } from "lucide-react";
import { useState } from "react";
import { flushSync } from "react-dom";
import { Link, Redirect, useLocation } from "wouter";
import { getAgentHref } from "../agents/paths";
import { api, client, queryClient, type Schemas } from "../api/client";
import LockedAgent from "../onboarding/locked";
import { isLocked } from "../onboarding/state";
import { useShellContext } from "../shell/context";
import { IconButton, TextField } from "../ui/controls";
import { useTitle } from "../ui/layout";
import { FormDialog, Menu, MenuItem } from "../ui/overlays";
import { QueryResult } from "../ui/states";
import { Chat } from "./chat";
import { getSessionQueryOptions } from "./conversation";

type Session = Schemas["Session"];

export default function SessionScreen({ id }: { id: string }) {
  const { ws } = useShellContext();
  const query = useQuery(getSessionQueryOptions({ ws, sessionId: id }));
  return <QueryResult query={query}>{({ session }) => <SessionView session={session} />}</QueryResult>;
}

function SessionView({ session }: { session: Session }) {
  const { ws } = useShellContext();
  // session.agentSlug is a snapshot; the agent may have been renamed or unregistered since.
  const agents = api.useQuery("get", "/v1/ws/{ws}/agents", { params: { path: { ws } } });
  const slug =
    session.agentSlug === "root" ? "root" : agents.data?.agents.find((a) => a.anchorId === session.anchorId)?.slug;
  const { data: agent } = api.useQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/resolved",
    { params: { path: { ws, slug: slug ?? "" } } },
    { enabled: !!slug && slug !== "root" },
  );
  if (session.onboarding && slug) return <Redirect to={getAgentHref(ws, slug, "setup")} replace />;
  const locked = agent && isLocked(agent);
  return (
    <>
      <SessionHeader session={session} slug={slug} locked={locked} />
      {locked ? (
        <LockedAgent agent={agent} />
      ) : (
        <Chat ws={ws} agent={{ slug: session.agentSlug }} name={session.agentName} sessionId={session.sessionId} />
      )}
    </>
  );
}

function SessionHeader({ session, slug, locked }: { session: Session; slug?: string; locked?: boolean }) {
  const { ws } = useShellContext();
  const title = session.title || "Untitled chat";
  useTitle(title);
  return (
    <header className="chat-header row">
      <div className="grow">
        <h1 className="truncate">{title}</h1>
        <p className="muted small truncate">
          with {slug ? <Link href={getAgentHref(ws, slug)}>{session.agentName}</Link> : session.agentName}
        </p>
      </div>
      {slug && !locked && (
        <Link className="button" href={getAgentHref(ws, slug, "new")}>
          <SquarePen /> New chat
        </Link>
      )}
      <SessionMenu session={session} />
    </header>
  );
}

function SessionMenu({ session: { sessionId, title } }: { session: Session }) {
  const { ws } = useShellContext();
  const [, navigate] = useLocation();
  const [dialog, setDialog] = useState<"rename" | "delete">();
  const route = "/v1/ws/{ws}/agent/sessions/{sessionId}";
  const params = { path: { ws, sessionId } };

  async function deleteSession() {
    await client.DELETE(route, { params });
    flushSync(() => navigate(`/w/${ws}`, { replace: true })); // before the refetch requests the deleted session
    queryClient.removeQueries(getSessionQueryOptions(params.path));
  }

  return (
    <>
      <Menu trigger={<IconButton label="Chat options" icon={Ellipsis} />}>
        <MenuItem icon={Pencil} onSelect={() => setDialog("rename")}>
          Rename
        </MenuItem>
        <MenuItem icon={Trash2} danger onSelect={() => setDialog("delete")}>
          Delete
        </MenuItem>
      </Menu>
      {dialog === "rename" && (
        <FormDialog
          title="Rename this chat"
          action="Rename"
          onClose={() => setDialog(undefined)}
          onSubmit={(fields) => client.PATCH(route, { params, body: { title: fields.getText("title") } })}
        >
          <TextField label="Title" name="title" defaultValue={title} maxLength={80} required autoFocus />
        </FormDialog>
      )}
      {dialog === "delete" && (
        <FormDialog
          title="Delete this chat?"
          action="Delete"
          danger
          onClose={() => setDialog(undefined)}
          onSubmit={deleteSession}
        >
          <p>Its messages and attachments are deleted permanently.</p>
        </FormDialog>
      )}
    </>
  );
}
