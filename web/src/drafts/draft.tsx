import { useQuery } from "@tanstack/react-query";
import { Check, Hourglass } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api } from "../api/client";
import { useShellContext } from "../shell/context";
import { useTitle } from "../ui/layout";
import { EmptyState, QueryResult } from "../ui/states";
import { getRemainingMs, type Bot } from "./phase";
import { getDraftQueryOptions } from "./query";
import { getSavedAgentHref } from "./use-draft-actions";
import { DraftEditor } from "./draft-editor";

export default function DraftScreen({ id }: { id: string }) {
  const query = useQuery(getDraftQueryOptions(id));
  const [lastLoadedBot, setLastLoadedBot] = useState<Bot>();
  if (query.data && query.data.bot !== lastLoadedBot) setLastLoadedBot(query.data.bot);
  useTitle(lastLoadedBot?.name ?? "Draft");
  return (
    <QueryResult query={query}>
      {(draft) => (draft ? <DraftEditor draft={draft} /> : <DraftNotFound id={id} lastLoadedBot={lastLoadedBot} />)}
    </QueryResult>
  );
}

function DraftNotFound({ id, lastLoadedBot }: { id: string; lastLoadedBot?: Bot }) {
  const { personalWorkspace } = useShellContext();
  const agents = api.useQuery("get", "/api/v1/user_agents");
  const expired = lastLoadedBot && getRemainingMs(lastLoadedBot) < 5_000;
  return (
    <QueryResult query={agents}>
      {({ bots }) => {
        const savedAgent = bots.find((bot) => bot.chatbot_id === id);
        const action = (
          <Link
            className="button primary"
            href={savedAgent ? getSavedAgentHref(personalWorkspace.slug, savedAgent) : "/new"}
          >
            {savedAgent ? "Open the agent" : "New agent"}
          </Link>
        );
        return savedAgent ? (
          <EmptyState icon={Check} title="This draft was saved" action={action}>
            {savedAgent.name} is now one of your agents.
          </EmptyState>
        ) : (
          <EmptyState
            icon={Hourglass}
            title={expired ? "This draft has expired" : "This draft has expired or was discarded"}
            action={action}
          >
            Its documents and chats were deleted with it. Save a draft to keep it.
          </EmptyState>
        );
      }}
    </QueryResult>
  );
}
