import { useQuery } from "@tanstack/react-query";
import { joinPath, getRelativePath, isWithin } from "../agents/paths";
import { client, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";

export type Replica = Schemas["ReplicaSummary"];

async function fetchReplicas(ws: string): Promise<Replica[]> {
  const replicas: Replica[] = [];
  for (let cursor: string | null | undefined = ""; typeof cursor === "string";) {
    const query: { cursor: string; limit: number } = { cursor, limit: 200 };
    const { data } = await client.GET("/v1/ws/{ws}/replicas", { params: { path: { ws }, query } });
    replicas.push(...(data?.items ?? []));
    cursor = data?.nextCursor;
  }
  return replicas.sort((a, b) => a.path.localeCompare(b.path));
}

/** Returns the workspace's replicas, sorted by path. If poll is set, refetches them periodically. */
export function useReplicas(poll = false) {
  const { ws } = useShellContext();
  return useQuery({ queryKey: ["replicas", ws], queryFn: () => fetchReplicas(ws), refetchInterval: poll && 3_000 });
}

/** Returns the replica that contains path, if any. */
export function useReplicaAt(path: string): Replica | undefined {
  return useReplicas().data?.find((replica) => isWithin(joinPath(path), replica.path));
}

/** Returns whether the current user is an editor and path is either outside any replica or under .agents/local. */
export function useWritable(path: string): boolean {
  const { canEdit } = useShellContext();
  const replica = useReplicaAt(path);
  return canEdit && (!replica || `/${getRelativePath(joinPath(path), replica.path)}/`.includes("/.agents/local/"));
}

export const hasUpdate = (replica: Replica) => replica.appliedEtag !== replica.acknowledgedEtag;

export const formatSender = ({ name, email }: Schemas["Sender"]) => (name ? `${name} (${email})` : email);

export const formatOrigin = ({ from }: Replica) =>
  from ? `Shared by ${formatSender(from)}` : "Installed from the marketplace";

const errorMessages: Record<NonNullable<Replica["lastErrorCode"]>, string> = {
  origin_broken: "Its origin has an error, so it stays on its last valid version.",
  pull_failed: "Its newest version could not be fetched. Roost retries automatically.",
  agent_limit_exceeded: "An update would exceed this workspace's agent limit.",
  copy_failed:
    "Chats have the newest version, but the files in the drive are out of date. The workspace may have reached its storage quota.",
  quarantined: "An administrator has paused its updates.",
  origin_suspended: "Its origin was removed or replaced, so updates wait until an editor there resumes them.",
  revoked: "Its share or subscription was revoked. It continues to work, but gets no more updates.",
  origin_deleted: "Its origin was deleted. It continues to work, but gets no more updates.",
};

export const getReplicaError = ({ lastErrorCode }: Replica) => lastErrorCode && errorMessages[lastErrorCode];
