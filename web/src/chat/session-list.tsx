import { keepPreviousData } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { useEffect, useState } from "react";
import { api, cursorPagination } from "../api/client";
import { useShellContext } from "../shell/context";
import { Spinner } from "../ui/controls";
import { formatRelativeTime } from "../ui/format";
import { NavLink } from "../ui/layout";
import { Badge, ErrorNote, LoadMoreButton } from "../ui/states";
import "./session-list.css";

const searchDebounceMs = 200;
const runningPollIntervalMs = 3000;

export function SessionList() {
  const { ws } = useShellContext();
  const [searchInput, setSearchInput] = useState("");
  const [q, setQ] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setQ(searchInput.trim()), searchDebounceMs);
    return () => clearTimeout(timer);
  }, [searchInput]);
  const query = api.useInfiniteQuery(
    "get",
    "/v1/ws/{ws}/agent/sessions",
    { params: { path: { ws }, query: { q, limit: 30 } } },
    {
      ...cursorPagination,
      placeholderData: keepPreviousData,
      refetchInterval: ({ state }) =>
        state.data?.pages[0]?.items.some((session) => session.status === "running") ? runningPollIntervalMs : false,
    },
  );
  const sessions = query.data?.pages.flatMap((page) => page.items);
  return (
    <nav className="session-list stack tight" aria-label="Chats">
      <h2 className="sidebar-heading">Chats</h2>
      {(!!sessions?.length || searchInput || q || query.isPlaceholderData) && (
        <label className="sidebar-link">
          <Search />
          <input
            type="search"
            aria-label="Search chats"
            placeholder="Search"
            maxLength={200}
            value={searchInput}
            onChange={(event) => setSearchInput(event.target.value)}
          />
        </label>
      )}
      <div>
        {sessions?.map(({ sessionId, title, agentName, updatedAt, status }) => (
          <NavLink
            key={sessionId}
            className="sidebar-link"
            href={`/w/${ws}/s/${sessionId}`}
            title={`${agentName}, ${formatRelativeTime(updatedAt)}`}
          >
            <span className="grow truncate">{title || "Untitled chat"}</span>
            {status === "running" && <Spinner />}
            {status === "waiting" && <Badge tone="warning">Waiting</Badge>}
          </NavLink>
        ))}
      </div>
      {sessions?.length === 0 && (
        <p className="muted small" role="status">
          {q ? "No matching chats." : "Open an agent to start one."}
        </p>
      )}
      {!sessions && <ErrorNote error={query.error} />}
      <LoadMoreButton query={query} />
    </nav>
  );
}
