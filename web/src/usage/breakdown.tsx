import { useState } from "react";
import { Button, Select } from "../ui/controls";
import { formatCost, formatUtcDay, getTokenCount, formatInteger, type Group, type Report } from "./amounts";

const headings = {
  people: "User",
  workspaces: "Workspace",
  agents: "Agent",
  models: "Model",
  purposes: "Purpose",
  days: "Day",
};
type Dimension = keyof typeof headings;

const pageSize = 50;

export function Breakdown({ report, initialDimension }: { report: Report; initialDimension: Dimension }) {
  const [dimension, setDimension] = useState(initialDimension);
  const [visibleCount, setVisibleCount] = useState(pageSize);
  const getGroupLabel = ({ name }: Group) => (dimension === "days" ? formatUtcDay(name) : name || "Unnamed");
  return (
    <section className="card stack">
      <div className="row">
        <Select
          label="Break down by"
          value={dimension}
          onChange={(event) => setDimension(event.target.value as Dimension)}
        >
          {Object.entries(headings).map(([value, heading]) => (
            <option key={value} value={value}>
              {heading}
            </option>
          ))}
        </Select>
      </div>
      <table className="usage-table" aria-label={`Usage by ${headings[dimension].toLowerCase()}`}>
        <thead>
          <tr>
            {[headings[dimension], "Calls", "Tokens", "Cost"].map((heading) => (
              <th key={heading} scope="col">
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {report[dimension].slice(0, visibleCount).map((group, i) => (
            <tr key={i}>
              <th scope="row">
                {getGroupLabel(group)} {group.workspace && <span className="muted small">in {group.workspace}</span>}
              </th>
              <td>{formatInteger(group.calls)}</td>
              <td>{formatInteger(getTokenCount(group))}</td>
              <td>{formatCost(group)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {report[dimension].length > visibleCount && (
        <Button tone="quiet" onClick={() => setVisibleCount(visibleCount + pageSize)}>
          Show more
        </Button>
      )}
    </section>
  );
}
