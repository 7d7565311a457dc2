import { ArrowDown } from "lucide-react";
import { useEffect, useLayoutEffect, useRef, useState, type ReactNode } from "react";
import { IconButton } from "../ui/controls";

type Props = {
  /** Changes when earlier messages are prepended. The scroll position is preserved. */
  prependKey: unknown;
  /** Changes when the user sends a message. The view scrolls to the end. */
  scrollToEndKey: unknown;
  children: ReactNode;
};

const endThresholdPx = 40;

/** Scrolls to the end as children grow, unless the user has scrolled up. */
export function Scroller({ prependKey, scrollToEndKey, children }: Props) {
  const viewportRef = useRef<HTMLDivElement>(null);
  const scrollState = useRef({ autoScroll: true, top: 0, distanceFromEnd: 0 });
  const [isScrolledUp, setScrolledUp] = useState(false);

  useEffect(() => {
    const element = viewportRef.current!;
    const observer = new ResizeObserver(() => {
      if (scrollState.current.autoScroll) element.scrollTop = element.scrollHeight;
      scrollState.current.distanceFromEnd = element.scrollHeight - element.scrollTop;
    });
    observer.observe(element);
    observer.observe(element.firstElementChild!);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    const element = viewportRef.current!;
    element.scrollTop =
      element.scrollHeight - (scrollState.current.autoScroll ? 0 : scrollState.current.distanceFromEnd);
  }, [prependKey]);

  function scrollToEnd() {
    scrollState.current.autoScroll = true;
    viewportRef.current!.scrollTop = viewportRef.current!.scrollHeight;
  }
  useLayoutEffect(scrollToEnd, [scrollToEndKey]);

  function onScroll() {
    const { scrollTop: top, scrollHeight, clientHeight } = viewportRef.current!;
    const distanceFromEnd = scrollHeight - top;
    // Growing content also increases the distance from the end, but only the user decreases scrollTop.
    const autoScroll =
      distanceFromEnd - clientHeight < endThresholdPx ||
      (scrollState.current.autoScroll && top >= scrollState.current.top);
    scrollState.current = { autoScroll, top, distanceFromEnd };
    setScrolledUp(!autoScroll);
  }

  return (
    <div className="chat-scroller">
      <div ref={viewportRef} onScroll={onScroll} role="region" aria-label="Messages" tabIndex={0}>
        <div className="chat-column">{children}</div>
      </div>
      {isScrolledUp && (
        <IconButton className="chat-to-end" label="Go to the latest" icon={ArrowDown} onClick={scrollToEnd} />
      )}
    </div>
  );
}
