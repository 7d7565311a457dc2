import { useEffect, useState, type ComponentType, type ReactNode } from "react";
import { Loading } from "./states";

/** Like React.lazy, but renders as soon as the chunk loads; Suspense shows each fallback for at least 300 ms. */
export function createLazyComponent<Props extends object>(
  load: () => Promise<{ default: ComponentType<Props> }>,
  fallback: ReactNode = <Loading />,
) {
  let loaded: ComponentType<Props> | undefined;
  const loadOnce = async () => (loaded ??= (await load()).default);

  return function LazyComponent(props: Props) {
    const [{ View, error }, setState] = useState<{ View?: ComponentType<Props>; error?: Error }>({ View: loaded });
    useEffect(() => {
      if (View) return;
      loadOnce().then(
        (View) => setState({ View }),
        (error: Error) => setState({ error }),
      );
    }, [View]);
    if (error) throw error;
    return View ? <View {...props} /> : fallback;
  };
}
