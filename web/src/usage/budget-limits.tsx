import { Plus } from "lucide-react";
import { useState } from "react";
import { client, createOnlyHeaders, type Schemas } from "../api/client";
import { Button, Select, TextField, type FormFields } from "../ui/controls";
import { formatCount } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { formatDollars } from "./amounts";
import { refreshOnConflict, SettingRow } from "./setting-row";

type BudgetLimit = Schemas["Cap"];

const kindLabels = { person: "user", workspace: "workspace" };

const getScopeLabel = ({ kind, name }: BudgetLimit) =>
  name === "" ? `Each ${kindLabels[kind]}` : kind === "person" ? name : `Workspace ${name}`;

function formatLimits({ cost, tokens }: BudgetLimit): string {
  const limits = [
    cost !== undefined && formatDollars(cost),
    tokens !== undefined && formatCount(tokens, "token"),
  ].filter(Boolean);
  return limits.length > 0 ? `${limits.join(" or ")} a month` : "No limit";
}

export function BudgetLimits({ budgetLimits }: { budgetLimits: BudgetLimit[] }) {
  const [editing, setEditing] = useState<{ budgetLimit?: BudgetLimit; isStored: boolean }>();
  const defaults = (["person", "workspace"] as const).map(
    (kind): BudgetLimit =>
      budgetLimits.find((budgetLimit) => budgetLimit.kind === kind && budgetLimit.name === "") ?? { kind, name: "" },
  );
  const createRemoval = (budgetLimit: BudgetLimit) => ({
    description: `${getScopeLabel(budgetLimit)} will have the default budget limit for each ${kindLabels[budgetLimit.kind]}.`,
    onConfirm: () =>
      client.DELETE("/v1/admin/caps", { params: { query: { kind: budgetLimit.kind, name: budgetLimit.name } } }),
  });
  return (
    <section className="stack">
      <div className="row">
        <h2 className="grow">Monthly budget limits</h2>
        <Button icon={Plus} onClick={() => setEditing({ isStored: false })}>
          Add budget limit
        </Button>
      </div>
      <p className="muted">
        A model call must be within both the user’s and the workspace’s limit. A specific limit replaces the default.
      </p>
      <ul className="list" aria-label="Budget limits">
        {[...defaults, ...budgetLimits.filter((budgetLimit) => budgetLimit.name !== "")].map((budgetLimit) => (
          <SettingRow
            key={getScopeLabel(budgetLimit)}
            name={getScopeLabel(budgetLimit)}
            itemLabel="budget limit"
            onEdit={() => setEditing({ budgetLimit, isStored: budgetLimits.includes(budgetLimit) })}
            removal={budgetLimit.name === "" ? undefined : createRemoval(budgetLimit)}
          >
            {formatLimits(budgetLimit)}
            {budgetLimit.cost !== undefined &&
              budgetLimit.tokens === undefined &&
              " · models with no price are rejected"}
          </SettingRow>
        ))}
      </ul>
      {editing && <BudgetLimitDialog {...editing} defaults={defaults} onClose={() => setEditing(undefined)} />}
    </section>
  );
}

type BudgetLimitDialogProps = {
  budgetLimit?: BudgetLimit;
  isStored: boolean;
  defaults: BudgetLimit[];
  onClose: () => void;
};

function BudgetLimitDialog({ budgetLimit, isStored, defaults, onClose }: BudgetLimitDialogProps) {
  const [kind, setKind] = useState<BudgetLimit["kind"]>("person");
  // A specific limit replaces both values of the default, so prefill a new one from the default.
  const initial = budgetLimit ?? defaults.find((defaultLimit) => defaultLimit.kind === kind);
  function saveBudgetLimit({ getText }: FormFields) {
    const parseLimit = (name: string) => (getText(name) === "" ? undefined : Number(getText(name)));
    const scope = budgetLimit ?? { kind, name: getText("name").trim() };
    const body = { ...scope, cost: parseLimit("cost"), tokens: parseLimit("tokens") };
    const params = { header: isStored ? undefined : createOnlyHeaders };
    return client.PUT("/v1/admin/caps", { params, body }).catch(refreshOnConflict);
  }
  const limitFieldProps = { type: "number", min: 0, placeholder: "No limit" };
  return (
    <FormDialog
      title={budgetLimit ? `Budget limit: ${getScopeLabel(budgetLimit)}` : "Add a budget limit"}
      action="Save"
      onClose={onClose}
      onSubmit={saveBudgetLimit}
    >
      {!budgetLimit && (
        <>
          <Select label="For" value={kind} onChange={({ target }) => setKind(target.value as BudgetLimit["kind"])}>
            <option value="person">A user</option>
            <option value="workspace">A workspace</option>
          </Select>
          <TextField label="Email, or the workspace’s slug" name="name" required pattern=".*\S.*" />
        </>
      )}
      <TextField label="Dollars a month" name="cost" step="any" defaultValue={initial?.cost} {...limitFieldProps} />
      <TextField
        label="Tokens a month"
        name="tokens"
        hint="With only a dollar limit, models that have no price are rejected."
        defaultValue={initial?.tokens}
        {...limitFieldProps}
      />
    </FormDialog>
  );
}
