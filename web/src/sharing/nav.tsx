import { Share2 } from "lucide-react";
import { api, cursorPagination } from "../api/client";
import { useShellContext } from "../shell/context";
import { NavLink } from "../ui/layout";
import { Badge } from "../ui/states";

/** Polls the current user's pending share requests, across all workspaces. */
export function useShareRequests() {
  const list = api.useInfiniteQuery("get", "/v1/share-requests", {}, { ...cursorPagination, refetchInterval: 30_000 });
  return { ...list, data: list.data?.pages.flatMap((page) => page.items) };
}

export function SharingLink() {
  const { ws } = useShellContext();
  const { data = [], hasNextPage } = useShareRequests();
  return (
    <NavLink className="sidebar-link" href={`/w/${ws}/sharing`}>
      <Share2 /> <span className="grow">Sharing</span>
      {data.length > 0 && <Badge tone="warning">{`${data.length}${hasNextPage ? "+" : ""} new`}</Badge>}
    </NavLink>
  );
}
