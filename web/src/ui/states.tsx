import { CircleAlert, CircleCheck, Info, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { hasStatus } from "../api/client";
import { Button, Spinner } from "./controls";

export type Tone = "success" | "warning" | "error";

export function Badge({ tone, children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone ?? ""}`}>{children}</span>;
}

export function Note({ tone, children }: { tone?: Tone; children: ReactNode }) {
  const Icon = tone ? { success: CircleCheck, warning: TriangleAlert, error: CircleAlert }[tone] : Info;
  return (
    <div className={`note ${tone ?? ""}`} role={tone === "error" ? "alert" : "status"}>
      <Icon />
      <div className="grow">{children}</div>
    </div>
  );
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : "Something went wrong.";
}

/** Shows the message of error, or nothing if error is falsy. */
export function ErrorNote({ error }: { error: unknown }) {
  return error ? <Note tone="error">{getErrorMessage(error)}</Note> : null;
}

export function Loading() {
  return (
    <div className="loading" role="status">
      <Spinner /> Loading…
    </div>
  );
}

export function EmptyState({
  icon: Icon,
  title,
  children,
  action,
}: {
  icon: LucideIcon;
  title: string;
  children: ReactNode;
  action?: ReactNode;
}) {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      <p className="muted">{children}</p>
      {action}
    </div>
  );
}

type Query<T> = { data: T | undefined; error: unknown; refetch: () => unknown };

/** Renders the data, loading state or error of query. Existing data stays visible if a refetch fails. */
export function QueryResult<T>({ query, children }: { query: Query<T>; children: (data: T) => ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <Loading />;
  return (
    <EmptyState
      icon={CircleAlert}
      title="This could not be loaded"
      action={
        hasStatus(query.error, 404) ? (
          <Link href="/" className="button">
            Go to your agents
          </Link>
        ) : (
          <Button onClick={() => void query.refetch()}>Try again</Button>
        )
      }
    >
      {getErrorMessage(query.error)}
    </EmptyState>
  );
}

/** Fetches the next page of query. Renders nothing after the last page. */
export function LoadMoreButton({
  query,
}: {
  query: { hasNextPage: boolean; isFetchingNextPage: boolean; fetchNextPage: () => unknown };
}) {
  if (!query.hasNextPage) return null;
  return (
    <Button tone="quiet" busy={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
      Show more
    </Button>
  );
}
