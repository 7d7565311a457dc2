import { AppWindow } from "lucide-react";
import { useShellContext } from "../shell/context";
import { NavLink } from "../ui/layout";
import { LoadMoreButton } from "../ui/states";
import { getAppHref, isLaunchable, useApps } from "./model";

export function AppNav() {
  const { ws } = useShellContext();
  const query = useApps(ws);
  const apps = query.data?.pages.flatMap((page) => page.items).filter((app) => isLaunchable(app) && !app.hidden);
  if (!apps?.length && !query.hasNextPage) return null;
  return (
    <nav aria-label="Apps" className="stack tight">
      <h2 className="sidebar-heading">Apps</h2>
      <div>
        {apps?.map(({ slug, name }) => (
          <NavLink key={slug} className="sidebar-link" href={getAppHref(ws, slug)}>
            <AppWindow /> <span className="truncate">{name}</span>
          </NavLink>
        ))}
        <LoadMoreButton query={query} />
      </div>
    </nav>
  );
}
