import { Store } from "lucide-react";
import { Link, useRoute } from "wouter";

/** The catalog is server-wide, so only the subscriptions and listings routes contain a workspace slug. */
const marketRoutePattern = /^\/(market(\/.*)?|w\/[^/]+\/(subscriptions|listings))$/;

export function MarketLink() {
  const [isActive] = useRoute(marketRoutePattern);
  return (
    <Link className="sidebar-link" href="/market" aria-current={isActive ? "page" : undefined}>
      <Store /> Marketplace
    </Link>
  );
}
