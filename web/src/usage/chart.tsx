import { useState } from "react";
import { Button } from "../ui/controls";
import {
  formatCost,
  formatUtcDay,
  formatDollars,
  getTokenCount,
  formatInteger,
  type Group,
  type Report,
} from "./amounts";

const compactFormat = new Intl.NumberFormat("en", { notation: "compact" });

/** A bar chart of daily usage. The breakdown by day is its accessible alternative. */
export function UsageChart({ report }: { report: Report }) {
  const [isCostSelected, setCostSelected] = useState(false);
  const byCost = isCostSelected && report.total.cost > 0;
  const getValue = (day: Group) => (byCost ? day.cost : getTokenCount(day));
  const peakDay = report.days.reduce((a, b) => (getValue(b) > getValue(a) ? b : a));
  const step = 10 ** Math.floor(Math.log10(getValue(peakDay) || 10));
  const axisMax = (Math.floor(getValue(peakDay) / step / 2) + 1) * step * 2;
  const dayCount = new Date(report.resetsAt - 1).getUTCDate();
  const title = `${byCost ? "Cost" : "Tokens"} by day`;
  const peakLabel = byCost ? formatDollars(peakDay.cost) : formatInteger(getTokenCount(peakDay));
  return (
    <section className="card stack">
      <div className="row">
        <h2 className="grow">{title}</h2>
        {report.total.cost > 0 && (
          <Button tone="quiet" onClick={() => setCostSelected(!byCost)}>
            Show {byCost ? "tokens" : "cost"}
          </Button>
        )}
      </div>
      <div
        className="usage-chart"
        role="img"
        aria-label={`${title}. The maximum was ${peakLabel}, on ${formatUtcDay(peakDay.name)}.`}
      >
        <div className="usage-scale">
          {[axisMax, axisMax / 2, 0].map((n) => (
            <span key={n}>{byCost ? formatDollars(n) : compactFormat.format(n)}</span>
          ))}
        </div>
        <svg>
          {["0%", "50%", "100%"].map((y) => (
            <line key={y} x2="100%" y1={y} y2={y} />
          ))}
          {report.days.map((day) => {
            const height = getValue(day) && Math.max((getValue(day) / axisMax) * 100, 1);
            const x = ((Number(day.name.slice(-2)) - 0.85) / dayCount) * 100;
            return (
              <rect
                key={day.name}
                x={`${x}%`}
                y={`${100 - height}%`}
                width={`${70 / dayCount}%`}
                height={`${height}%`}
                rx={2}
              >
                <title>{`${formatUtcDay(day.name)}: ${formatInteger(getTokenCount(day))} tokens, ${formatCost(day)}`}</title>
              </rect>
            );
          })}
          {[1, 8, 15, 22, 29]
            .filter((day) => day <= dayCount)
            .map((day) => (
              <text key={day} x={`${((day - 0.5) / dayCount) * 100}%`} y="100%" dy="1.5em">
                {formatUtcDay(`${report.month}-${String(day).padStart(2, "0")}`)}
              </text>
            ))}
        </svg>
      </div>
    </section>
  );
}
