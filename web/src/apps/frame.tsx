import "./apps.css";

export const getLaunchUrl = (ws: string, slug: string) => `/v1/ws/${ws}/apps/${slug}/launch`;

/** Embeds an app from its own origin. The sandbox attribute blocks top-level navigation. */
export function AppFrame({ ws, slug }: { ws: string; slug: string }) {
  return (
    <iframe
      className="app-frame"
      title={`App: ${slug}`}
      src={getLaunchUrl(ws, slug)}
      sandbox="allow-scripts allow-same-origin allow-forms allow-modals allow-downloads allow-popups allow-popups-to-escape-sandbox"
      allow="clipboard-write *; fullscreen *"
    />
  );
}
