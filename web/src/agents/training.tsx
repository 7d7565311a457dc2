import { BookOpenCheck, Plus } from "lucide-react";
import { useEffect, useState } from "react";
import { api, cursorPagination, queryClient } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { EmptyState, QueryResult, LoadMoreButton } from "../ui/states";
import type { Agent } from "./identity";
import { isWithin } from "./paths";
import { DiagnosticList } from "./diagnostics";
import { Section, TabPanel } from "./section";
import { AddSourcesDialog } from "./add-sources-dialog";
import { isActiveJob, JobRow, MemoryRow } from "./training-rows";

const trainingDescription =
  "Training turns files and web pages into notes that the agent has in every chat, with everyone.";

export default function TrainingTab({ agent }: { agent: Agent }) {
  const { ws, canEdit } = useShellContext();
  const [isAddOpen, setAddOpen] = useState(false);
  const query = api.useInfiniteQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/train",
    { params: { path: { ws, slug: agent.slug } } },
    {
      ...cursorPagination,
      refetchInterval: ({ state }) => (state.data?.pages.some((p) => p.items.some(isActiveJob)) ? 500 : 5_000),
    },
  );
  const jobs = query.data?.pages.flatMap((page) => page.items) ?? [];
  // A file's job may be on a later page, so list files without a job only after the last page has loaded.
  const memoriesWithoutJob = query.hasNextPage
    ? []
    : agent.memories.filter(({ path }) => !jobs.some((job) => job.memory === path));

  // A completed job has changed the agent's directory.
  const completedJobsKey = jobs.flatMap((job) => (job.state === "done" ? job.updatedAt : [])).join();
  useEffect(() => {
    if (completedJobsKey)
      void queryClient.invalidateQueries({ queryKey: ["get", "/v1/ws/{ws}/agents/{slug}/resolved"] });
  }, [completedJobsKey]);

  const addButton = canEdit && (
    <Button icon={Plus} onClick={() => setAddOpen(true)}>
      Add sources
    </Button>
  );
  return (
    <>
      <DiagnosticList
        slug={agent.slug}
        diagnostics={agent.problems.filter(({ file }) => isWithin(file, ".agents/memories"))}
      />
      <TabPanel>
        <QueryResult query={query}>
          {() =>
            jobs.length + memoriesWithoutJob.length === 0 ? (
              <EmptyState icon={BookOpenCheck} title="Not trained yet" action={addButton}>
                {trainingDescription}
              </EmptyState>
            ) : (
              <Section title="Curated memories" description={trainingDescription} action={addButton}>
                <ul className="list" aria-label="Curated memories">
                  {jobs.map((job) => (
                    <JobRow key={job.id} agent={agent} job={job} />
                  ))}
                  {memoriesWithoutJob.map((memory) => (
                    <MemoryRow key={memory.path} agent={agent} memory={memory} />
                  ))}
                </ul>
                <LoadMoreButton query={query} />
              </Section>
            )
          }
        </QueryResult>
      </TabPanel>
      {isAddOpen && <AddSourcesDialog agent={agent} onClose={() => setAddOpen(false)} />}
    </>
  );
}
