import { Brain, Plus } from "lucide-react";
import { useState } from "react";
import { api, client } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { SearchForm, useSearchParam } from "../ui/search";
import { EmptyState, QueryResult, Note } from "../ui/states";
import type { Agent } from "./identity";
import { UserDataSection } from "./user-data";
import { MemoryDialog, MemoryRow } from "./memory-row";
import { Section, TabPanel } from "./section";

/** The API's maximum page size. */
const limit = 500;

const descriptions = {
  personal: "What you tell it is recalled only for you.",
  shared: "Its memory is shared: what you tell it now is recalled for everyone in this workspace.",
};

export default function MemoryTab({ agent }: { agent: Agent }) {
  const mode = agent.memory;
  return (
    <TabPanel>
      {mode === "off" ? (
        <EmptyState icon={Brain} title="Memory is off">
          This agent does not store or recall memories. You can export or delete earlier ones below.
        </EmptyState>
      ) : (
        <MemoryList slug={agent.slug} description={mode === "shared" ? descriptions.shared : descriptions.personal} />
      )}
      <UserDataSection agent={agent} />
    </TabPanel>
  );
}

function MemoryList({ slug, description }: { slug: string; description: string }) {
  const { ws, canEdit } = useShellContext();
  const [isAddOpen, setAddOpen] = useState(false);
  const [q] = useSearchParam("q");
  const path = { ws, slug };
  const memoryQuery = api.useQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/memory",
    { params: { path, query: q ? { q } : { limit } } },
    { refetchInterval: 10_000 }, // a background job extracts memories from chats
  );
  const addButton = canEdit && (
    <Button icon={Plus} onClick={() => setAddOpen(true)}>
      Add a note
    </Button>
  );
  return (
    <Section title="What this agent remembers" description={description} action={addButton}>
      <SearchForm label="Search memory" />
      <QueryResult query={memoryQuery}>
        {({ results }) =>
          results.length > 0 ? (
            <>
              <ul className="list" aria-label="Memories">
                {results.map((memory) => (
                  <MemoryRow key={memory.id} slug={slug} memory={memory} />
                ))}
              </ul>
              {results.length === limit && <Note>These are the newest {limit}. Search to find older ones.</Note>}
            </>
          ) : q ? (
            <Note>No memory matches. Try other words.</Note>
          ) : (
            <EmptyState icon={Brain} title="No memories yet">
              Tell the agent about yourself in a chat, or ask it to remember something.
            </EmptyState>
          )
        }
      </QueryResult>
      {isAddOpen && (
        <MemoryDialog
          title="Add a note"
          hint="The agent recalls it for everyone in this workspace."
          onSave={(content) => client.POST("/v1/ws/{ws}/agents/{slug}/memory", { params: { path }, body: { content } })}
          onClose={() => setAddOpen(false)}
        />
      )}
    </Section>
  );
}
