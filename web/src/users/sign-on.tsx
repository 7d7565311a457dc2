import { useEffect, useState } from "react";
import { api, client, type Schemas } from "../api/client";
import { Button } from "../ui/controls";
import { ErrorNote } from "../ui/states";
import { useSetupStatus } from "./current-user";

const errorParam = "sso-problem";

/** Returns the identity provider, if one is configured, and whether password sign-in is enabled. */
export function useSignOn() {
  const sso = useSetupStatus().data?.sso;
  return { sso, passwordsEnabled: !sso?.only };
}

/**
 * Returns the error of the last attempt, and removes its parameter from the URL so that a reload does not repeat it.
 */
function useSignOnError(): Error | null {
  const [errorCode] = useState(() => new URLSearchParams(location.search).get(errorParam) ?? "");
  useEffect(() => {
    const url = new URL(location.href);
    url.searchParams.delete(errorParam);
    if (errorCode) history.replaceState(history.state, "", url);
  }, [errorCode]);
  const { data, error } = api.useQuery(
    "get",
    "/v1/sso/problems/{problem}",
    { params: { path: { problem: errorCode } } },
    { enabled: !!errorCode, staleTime: "static" },
  );
  if (data) return new Error(data.message);
  return error && new Error("The sign-in failed. Try again.");
}

type SignOnButtonProps = Omit<Schemas["SignOnRequest"], "returnTo"> & { children: string; tone?: "primary" };

/**
 * Redirects to the identity provider, which returns to the current URL. busy is reset, because the Back button can
 * restore this page.
 */
export function SignOnButton({ children, tone, ...request }: SignOnButtonProps) {
  const signOnError = useSignOnError();
  const [state, setState] = useState<{ busy?: boolean; error?: unknown }>();
  async function startSignOn() {
    setState({ busy: true });
    const returnTo = location.pathname + location.search + location.hash;
    const { data } = await client.POST("/v1/sso/start", { body: { ...request, returnTo } });
    location.assign(data!.url);
    setState({});
  }
  return (
    <>
      <ErrorNote error={state ? state.error : signOnError} />
      <Button
        tone={tone}
        busy={state?.busy}
        onClick={() => void startSignOn().catch((error: unknown) => setState({ error }))}
      >
        {children}
      </Button>
    </>
  );
}
