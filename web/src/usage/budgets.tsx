import { api } from "../api/client";
import { QueryResult } from "../ui/states";
import { BudgetLimits } from "./budget-limits";
import { UsageLayout } from "./layout";
import { Prices } from "./prices";

export default function Budgets() {
  return (
    <UsageLayout title="Budgets" description="Model prices and monthly budget limits.">
      <QueryResult query={api.useQuery("get", "/v1/admin/budgets", {}, { staleTime: 0 })}>
        {({ caps: budgetLimits, prices, unpriced }) => (
          <>
            <Prices prices={prices} unpriced={unpriced} />
            <BudgetLimits budgetLimits={budgetLimits} />
          </>
        )}
      </QueryResult>
    </UsageLayout>
  );
}
