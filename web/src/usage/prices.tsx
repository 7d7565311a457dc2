import { Plus } from "lucide-react";
import { useState } from "react";
import { client, createOnlyHeaders, type Schemas } from "../api/client";
import { Button, TextField, type FormFields } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { Badge } from "../ui/states";
import { formatDollars } from "./amounts";
import { refreshOnConflict, SettingRow } from "./setting-row";

type Price = Schemas["Price"];

export function Prices({ prices, unpriced }: { prices: Price[]; unpriced: string[] }) {
  const [editing, setEditing] = useState<Partial<Price>>();
  return (
    <section className="stack">
      <div className="row">
        <h2 className="grow">Prices</h2>
        <Button icon={Plus} onClick={() => setEditing({})}>
          Add price
        </Button>
      </div>
      <p className="muted">
        Dollars for a million tokens, from your provider’s price list. A price applies to the calls after it is set.
      </p>
      {prices.length + unpriced.length > 0 && (
        <ul className="list" aria-label="Prices">
          {unpriced.map((model) => (
            <SettingRow key={model} name={model} itemLabel="price" onEdit={() => setEditing({ model })}>
              <Badge tone="warning">Unpriced</Badge> Used this month
            </SettingRow>
          ))}
          {prices.map((price) => (
            <SettingRow
              key={price.model}
              name={price.model}
              itemLabel="price"
              onEdit={() => setEditing(price)}
              removal={{
                description: `${price.model} will be unpriced, and unavailable to users who have only a dollar limit.`,
                onConfirm: () => client.DELETE("/v1/admin/prices", { params: { query: { model: price.model } } }),
              }}
            >
              {formatDollars(price.input)} input · {formatDollars(price.cached)} cached · {formatDollars(price.output)}{" "}
              output
            </SettingRow>
          ))}
        </ul>
      )}
      {editing && <PriceDialog price={editing} onClose={() => setEditing(undefined)} />}
    </section>
  );
}

function PriceDialog({ price, onClose }: { price: Partial<Price>; onClose: () => void }) {
  const savePrice = ({ getText }: FormFields) =>
    client
      .PUT("/v1/admin/prices", {
        params: { header: price.input === undefined ? createOnlyHeaders : undefined },
        body: {
          model: price.model ?? getText("model").trim(),
          input: Number(getText("input")),
          cached: Number(getText("cached")),
          output: Number(getText("output")),
        },
      })
      .catch(refreshOnConflict);
  const amountFieldProps = { type: "number", min: 0, step: "any", required: true };
  return (
    <FormDialog title={`Price of ${price.model ?? "a model"}`} action="Save" onClose={onClose} onSubmit={savePrice}>
      {!price.model && <TextField label="Model" name="model" placeholder="provider/name" required />}
      <p className="muted">Dollars for a million tokens. Enter 0 for a model that costs nothing.</p>
      <TextField label="Input" name="input" defaultValue={price.input} {...amountFieldProps} />
      <TextField label="Cached input" name="cached" defaultValue={price.cached} {...amountFieldProps} />
      <TextField label="Output" name="output" defaultValue={price.output} {...amountFieldProps} />
    </FormDialog>
  );
}
