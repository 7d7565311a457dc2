import { FileChange } from "../agents/changes";
import { api, client, hasStatus, cursorPagination } from "../api/client";
import { useShellContext } from "../shell/context";
import { FormDialog } from "../ui/overlays";
import { QueryResult, LoadMoreButton } from "../ui/states";
import { showToast } from "../ui/toast";
import { PermissionList } from "./permissions";

/** Shows the changes to replica id since its last acknowledgement. */
export function ReviewDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const { ws } = useShellContext();
  const path = { ws, id };
  // Never refetch automatically, so that the user acknowledges exactly the version shown.
  const staticOptions = { ...cursorPagination, staleTime: "static", gcTime: 0 } as const;
  const update = api.useInfiniteQuery("get", "/v1/ws/{ws}/replicas/{id}/update", { params: { path } }, staticOptions);
  const firstPage = update.data?.pages[0];
  const changes = update.data?.pages.flatMap((page) => page.items) ?? [];

  async function acknowledgeUpdate() {
    if (!firstPage) throw new Error("The update has not been loaded yet.");
    const params = { path, header: { "If-Match": firstPage.etag } };
    await client.POST("/v1/ws/{ws}/replicas/{id}/acknowledge", { params }).catch(async (error: unknown) => {
      if (!hasStatus(error, 412)) throw error;
      await update.refetch();
      throw new Error("Another update has just arrived, and is now shown above. Review it before you acknowledge.");
    });
    showToast("The update is acknowledged.");
  }
  return (
    <FormDialog title="Review the update" action="Acknowledge" wide onClose={onClose} onSubmit={acknowledgeUpdate}>
      <QueryResult query={{ ...update, data: firstPage }}>
        {({ newPowers: newPermissions }) => (
          <>
            {newPermissions.length > 0 ? (
              <section className="stack tight">
                <h3>New permissions</h3>
                <p className="muted small">
                  These stay disabled until you acknowledge. Prompts and documents already apply.
                </p>
                <PermissionList permissions={newPermissions} label="New permissions" showAgent />
              </section>
            ) : (
              <p className="muted">This update requests no new permissions, and already applies.</p>
            )}
            {changes.map((change) => (
              <FileChange key={change.path} change={change} />
            ))}
            <LoadMoreButton query={update} />
          </>
        )}
      </QueryResult>
    </FormDialog>
  );
}
