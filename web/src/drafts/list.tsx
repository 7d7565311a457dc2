import { CircleAlert, FlaskConical } from "lucide-react";
import { useEffect, useRef } from "react";
import { api } from "../api/client";
import { Spinner } from "../ui/controls";
import { NavLink } from "../ui/layout";
import { showToast } from "../ui/toast";
import {
  draftsPath,
  isWarming,
  phaseBadges,
  resetWarmUpTimer,
  getIdlePollInterval,
  formatRemainingTime,
  getWarmUpPollInterval,
  type Bot,
  type Phase,
} from "./phase";

function getPollInterval(drafts: Bot[] = []): number | false {
  const intervals = drafts.map(
    (draft) => (isWarming(draft.phase) && getWarmUpPollInterval(draft.chatbot_id)) || getIdlePollInterval(draft),
  );
  return intervals.length > 0 && Math.max(1_000, Math.min(...intervals));
}

export function DraftList() {
  const { data } = api.useQuery("get", draftsPath, undefined, {
    refetchInterval: (query) => getPollInterval(query.state.data?.bots),
    notifyOnChangeProps: "all", // rerender on each poll to update the remaining time
  });
  useWarmUpNotifications(data?.bots);
  if (!data?.bots.length) return null;
  return (
    <nav aria-label="Drafts" className="stack tight">
      <h2 className="sidebar-heading">Drafts</h2>
      <div>
        {data.bots.map((draft) => (
          <NavLink key={draft.chatbot_id} className="sidebar-link" href={`/drafts/${draft.chatbot_id}`}>
            {isWarming(draft.phase) ? <Spinner /> : draft.phase === "error" ? <CircleAlert /> : <FlaskConical />}
            <div className="grow">
              <div className="truncate">{draft.name}</div>
              <div className="muted small">
                {draft.phase === "ready" ? "Ready" : phaseBadges[draft.phase as Phase].label} ·{" "}
                {formatRemainingTime(draft)}
              </div>
            </div>
          </NavLink>
        ))}
      </div>
    </nav>
  );
}

/** Shows a toast when the warm-up of a draft ends while another screen is open. */
function useWarmUpNotifications(drafts: Bot[] | undefined) {
  const previousDrafts = useRef(drafts);
  useEffect(() => {
    for (const { chatbot_id: id, name, phase } of drafts ?? []) {
      if (
        isWarming(phase) ||
        !previousDrafts.current ||
        previousDrafts.current.some((previous) => previous.chatbot_id === id && previous.phase === phase)
      )
        continue;
      resetWarmUpTimer(id);
      const href = `/drafts/${id}`;
      if (location.pathname === href) continue;
      if (phase === "ready") showToast(`${name} is ready to chat.`, { href, label: "Open" });
      else showToast(`${name} could not be set up.`, { href, label: "Fix it" });
    }
    previousDrafts.current = drafts;
  }, [drafts]);
}
