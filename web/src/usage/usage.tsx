import { useQuery } from "@tanstack/react-query";
import { ChartColumn, ChevronLeft, ChevronRight, Download } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useSearchParams } from "wouter";
import { fetchOrThrow } from "../api/client";
import { useShellContext } from "../shell/context";
import { IconButton } from "../ui/controls";
import { formatCount } from "../ui/format";
import { EmptyState, QueryResult, Note } from "../ui/states";
import {
  formatCost,
  formatUtcDate,
  formatUtcDay,
  formatDollars,
  getTokenCount,
  formatInteger,
  type Report,
} from "./amounts";
import { Breakdown } from "./breakdown";
import { UsageChart } from "./chart";
import { UsageLayout } from "./layout";

export default function Usage({ scope }: { scope: "user" | "workspace" | "server" }) {
  const { ws } = useShellContext();
  const [search, setSearch] = useSearchParams();
  const { path, description } = {
    user: { path: "/v1/usage", description: "Your use of models in every workspace, with that of your keys and apps." },
    workspace: { path: `/v1/ws/${ws}/usage`, description: `Everyone’s use of models in the workspace ${ws}.` },
    server: { path: "/v1/admin/usage", description: "All use of models on this server." },
  }[scope];
  const query = new URLSearchParams({ month: search.get("month") ?? "" }).toString();
  const report = useQuery({
    queryKey: [path, query],
    queryFn: async () => (await (await fetchOrThrow(`${path}?${query}`)).json()) as Report,
    staleTime: 0,
  });
  function shiftMonth(month: string, offset: number) {
    const date = new Date(month);
    date.setUTCMonth(date.getUTCMonth() + offset);
    setSearch({ month: date.toISOString().slice(0, 7) });
  }
  const month = report.data?.month ?? search.get("month");
  return (
    <UsageLayout title="Usage" description={description}>
      {month && !report.error && (
        <div className="row wrap">
          <IconButton label="Previous month" icon={ChevronLeft} onClick={() => shiftMonth(month, -1)} />
          <h2 aria-live="polite">{formatUtcDate(month, { month: "long", year: "numeric" })}</h2>
          <IconButton label="Next month" icon={ChevronRight} onClick={() => shiftMonth(month, 1)} />
          <span className="grow" />
          <a className="button" href={`${path}/export?${query}`} download>
            <Download /> CSV
          </a>
        </div>
      )}
      <QueryResult query={report}>
        {(report) => (
          <>
            <Totals report={report} />
            {report.days.length > 0 ? (
              <>
                <UsageChart report={report} />
                <Breakdown report={report} initialDimension={scope === "user" ? "agents" : "people"} />
              </>
            ) : (
              <EmptyState icon={ChartColumn} title="No usage this month">
                Chats, memory and training show here once they call a model.
              </EmptyState>
            )}
          </>
        )}
      </QueryResult>
    </UsageLayout>
  );
}

function Totals({ report: { total, cap: budgetLimit, resetsAt } }: { report: Report }) {
  const { user } = useShellContext();
  return (
    <>
      <div className="usage-totals">
        <TotalCard label="Cost" value={formatCost(total)} detail="Estimated from the prices at each call.">
          <BudgetProgress used={total.cost} limit={budgetLimit?.cost} format={formatDollars} resetsAt={resetsAt} />
        </TotalCard>
        <TotalCard
          label="Tokens"
          value={formatInteger(getTokenCount(total))}
          detail={`${formatInteger(total.promptTokens)} in (${formatInteger(total.cachedTokens)} cached), ${formatInteger(total.completionTokens)} out`}
        >
          <BudgetProgress
            used={getTokenCount(total)}
            limit={budgetLimit?.tokens}
            format={(n) => formatCount(n, "token")}
            resetsAt={resetsAt}
          />
        </TotalCard>
        <TotalCard
          label="Model calls"
          value={formatInteger(total.calls)}
          detail={
            total.unreportedCalls > 0 ? `The tokens of ${formatInteger(total.unreportedCalls)} are estimated.` : ""
          }
        />
      </div>
      {total.unpricedTokens > 0 && (
        <Note tone="warning">
          The cost excludes {formatCount(total.unpricedTokens, "token")} of models that had no price.{" "}
          {user.admin ? <Link href="/admin/budgets">Set prices</Link> : "An administrator can set prices."}
        </Note>
      )}
    </>
  );
}

function TotalCard(props: { label: string; value: string; detail: string; children?: ReactNode }) {
  return (
    <section className="card stack tight" aria-label={props.label}>
      <span className="muted">{props.label}</span>
      <strong>{props.value}</strong>
      <p className="muted small">{props.detail}</p>
      {props.children}
    </section>
  );
}

type BudgetProgressProps = { used: number; limit?: number; format: (n: number) => string; resetsAt: number };

function BudgetProgress({ used, limit, format, resetsAt }: BudgetProgressProps) {
  if (limit === undefined) return null;
  const reached = used >= limit;
  return (
    <label className={`usage-limit small ${reached ? "reached" : ""}`}>
      <progress max={1} value={reached ? 1 : used / limit} />
      Budget limit of {format(limit)}
      {reached && " reached"}. Resets {formatUtcDay(resetsAt)}.
    </label>
  );
}
