import { ScrollText } from "lucide-react";
import { api, cursorPagination, type Schemas } from "../api/client";
import { PagedList } from "../users/components";
import { useShellContext } from "../shell/context";
import { Select } from "../ui/controls";
import { Page } from "../ui/layout";
import { SearchForm, useSearchParam } from "../ui/search";
import { Badge, EmptyState } from "../ui/states";
import { actionTemplates, type AuditAction } from "./audit-templates";
import "./audit.css";

type AuditEntry = Schemas["AuditEntry"];

const timeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const actions = Object.keys(actionTemplates);
const getCategory = (action: string) => action.slice(0, action.indexOf("."));
const categories = [...new Set(actions.map(getCategory))];
const serverCategories = ["sign_in", "user", "provider"];
const formatLabel = (name: string) => name.replace(/[._]/g, " ").replace(/^./, (first) => first.toUpperCase());

/** Shows the audit log of the server if serverWide is set, otherwise that of the current workspace. */
export default function AuditLog({ serverWide = false }: { serverWide?: boolean }) {
  const { ws } = useShellContext();
  const [actionParam, setAction] = useSearchParam("action");
  const [actor] = useSearchParam("q");
  const action = Object.hasOwn(actionTemplates, actionParam) ? (actionParam as AuditAction) : undefined;
  const query = { action, actor: actor || undefined };
  const serverQuery = api.useInfiniteQuery(
    "get",
    "/v1/audit",
    { params: { query } },
    { ...cursorPagination, enabled: serverWide },
  );
  const workspaceQuery = api.useInfiniteQuery(
    "get",
    "/v1/ws/{ws}/audit",
    { params: { path: { ws }, query } },
    { ...cursorPagination, enabled: !serverWide },
  );
  return (
    <Page
      title="Audit log"
      description={serverWide ? "Sign-ins and access changes on this server." : "Access changes in this workspace."}
    >
      <div className="audit-filters">
        <Select label="Action" value={action ?? ""} onChange={(event) => setAction(event.target.value)}>
          <option value="">All actions</option>
          {categories
            .filter((category) => serverWide || !serverCategories.includes(category))
            .map((category) => (
              <optgroup key={category} label={formatLabel(category)}>
                {actions
                  .filter((name) => getCategory(name) === category)
                  .map((name) => (
                    <option key={name} value={name}>
                      {formatLabel(name)}
                    </option>
                  ))}
              </optgroup>
            ))}
        </Select>
        <SearchForm label="Actor" placeholder="Actor's email" />
      </div>
      <PagedList
        label="Audit log"
        query={serverWide ? serverQuery : workspaceQuery}
        empty={
          <EmptyState icon={ScrollText} title="No entries">
            {action || actor
              ? "Try another action, or a complete email address."
              : "Changes appear here as they are made."}
          </EmptyState>
        }
      >
        {(entry) => <AuditRow key={entry.id} entry={entry} withWorkspace={serverWide} />}
      </PagedList>
    </Page>
  );
}

function formatActor({ kind, name, email }: AuditEntry["actor"]): string {
  if (kind === "key" || kind === "app") return `The ${kind} “${name}” of ${email}`;
  return { person: email, anonymous: "Someone", server: "Roost" }[kind];
}

function AuditRow({ entry, withWorkspace }: { entry: AuditEntry; withWorkspace: boolean }) {
  const { action, actor, target, workspace, times, createdAt, address, requestId } = entry;
  const [prefix, suffix] = actionTemplates[action].split("%");
  const details = Object.entries({ ...entry.details, address, request: requestId }).filter(([, value]) => value);
  const fallbackTarget = action === "sign_in.failed" ? "an unknown user" : "anyone";
  return (
    <li className="audit-entry">
      <div className="grow stack tight">
        <p>
          <strong>{formatActor(actor)}</strong> {prefix}
          {suffix !== undefined && (target.name ? <strong>{target.name}</strong> : fallbackTarget)}
          {suffix} {times > 1 && <Badge tone="warning">{times} times</Badge>}{" "}
          {withWorkspace && workspace && <Badge>{workspace}</Badge>}
        </p>
        <p className="muted small">{details.map(([name, value]) => `${name}: ${value}`).join(" · ")}</p>
      </div>
      <time className="muted small" dateTime={new Date(createdAt).toISOString()}>
        {timeFormat.format(createdAt)}
      </time>
    </li>
  );
}
