import type { ReactNode } from "react";
import { useShellContext } from "../shell/context";
import { NavLink, Page } from "../ui/layout";
import "./market.css";

/** The heading and tabs of the marketplace list pages. */
export function MarketLayout({ actions, children }: { actions?: ReactNode; children: ReactNode }) {
  const { ws, user } = useShellContext();
  return (
    <Page title="Marketplace" description="Ready-made agents. Try any of them before you install it." actions={actions}>
      <nav className="tabs" aria-label="Marketplace">
        <NavLink href="/market">Discover</NavLink>
        <NavLink href={`/w/${ws}/subscriptions`}>Installed</NavLink>
        <NavLink href={`/w/${ws}/listings`}>Published</NavLink>
        {user.admin && <NavLink href="/market/withdrawn">Withdrawn</NavLink>}
      </nav>
      {children}
    </Page>
  );
}
