import { useMutation } from "@tanstack/react-query";
import { Plug } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "wouter";
import { api, client, cursorPagination, type Schemas } from "../api/client";
import { PagedList } from "../users/components";
import { Button } from "../ui/controls";
import { formatRelativeTime } from "../ui/format";
import { Page } from "../ui/layout";
import { FormDialog } from "../ui/overlays";
import { Badge, EmptyState, ErrorNote, Note } from "../ui/states";

type Connection = Schemas["PersonalConnection"];

export default function Connections() {
  const connections = api.useInfiniteQuery("get", "/v1/connections", {}, cursorPagination);
  const errorCode = useSearchParams()[0].get("problem");
  return (
    <Page title="My connections" description="The accounts that agents may use for you, in your own chats only." narrow>
      {errorCode && <ConnectionError errorCode={errorCode} />}
      <PagedList
        label="Connections"
        query={connections}
        empty={
          <EmptyState icon={Plug} title="No connections yet">
            When an agent needs one of your accounts, it gives you a link in the chat.
          </EmptyState>
        }
      >
        {(connection) => <ConnectionRow key={connection.id} connection={connection} />}
      </PagedList>
    </Page>
  );
}

/** Shows the OAuth error for errorCode. The message comes from the server, so a crafted URL cannot inject text. */
function ConnectionError({ errorCode }: { errorCode: string }) {
  const { data, error } = api.useQuery("get", "/v1/connections/problems/{problem}", {
    params: { path: { problem: errorCode } },
  });
  if (!data) return <ErrorNote error={error} />;
  return (
    <Note tone="error">
      {data.message} {data.redirectTo && <Link href={data.redirectTo}>Go back</Link>}
    </Note>
  );
}

function ConnectionRow({ connection }: { connection: Connection }) {
  const { id, integration, url, status, workspace, agent, createdAt } = connection;
  const [isDisconnectOpen, setDisconnectOpen] = useState(false);
  const reconnectMutation = useMutation({
    mutationFn: (ws: string) =>
      client.POST("/v1/ws/{ws}/integrations/connect", {
        params: { path: { ws } },
        body: { agent: agent!, integration },
      }),
    onSuccess: ({ data }) => location.assign(data!.authorizeUrl),
  });
  return (
    <li>
      <div className="grow stack tight">
        <div className="row wrap">
          <strong>{integration}</strong>
          {status === "ended" ? <Badge tone="warning">Ended</Badge> : <Badge tone="success">Connected</Badge>}
        </div>
        <p className="muted small">
          For <AgentLink {...connection} /> · {new URL(url).host} · {formatRelativeTime(createdAt)}
        </p>
        <ErrorNote error={reconnectMutation.error} />
      </div>
      {status === "ended" && workspace && (
        <Button
          aria-label={`Reconnect ${integration}`}
          busy={reconnectMutation.isPending}
          onClick={() => reconnectMutation.mutate(workspace)}
        >
          Reconnect
        </Button>
      )}
      <Button tone="quiet" aria-label={`Disconnect ${integration}`} onClick={() => setDisconnectOpen(true)}>
        Disconnect
      </Button>
      {isDisconnectOpen && (
        <FormDialog
          title={`Disconnect ${integration}?`}
          action="Disconnect"
          danger
          onClose={() => setDisconnectOpen(false)}
          onSubmit={() => client.DELETE("/v1/connections/{id}", { params: { path: { id } } })}
        >
          <p>The agent stops using your account at once. It will offer a new link if it needs it again.</p>
        </FormDialog>
      )}
    </li>
  );
}

/** Links to the agent that uses the connection. */
function AgentLink({ workspace, agent, agentName }: Connection) {
  if (!workspace) return "an agent in a workspace that you have left";
  if (!agentName) return <Link href={`/drafts/${agent}`}>a draft</Link>;
  return <Link href={`/w/${workspace}/a/${agent}`}>{agentName}</Link>;
}
