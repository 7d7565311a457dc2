import { ChevronDown, ChevronRight, File, Folder } from "lucide-react";
import { Fragment, useState, type CSSProperties, type KeyboardEvent, type ReactNode } from "react";
import { api, cursorPagination, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { getErrorMessage } from "../ui/states";
import { getParentPath, isWithin } from "./paths";

export type FileEntry = Pick<Schemas["FileEntry"], "path" | "type">;

/** Tracks the expanded directories. The ancestors of selected are expanded whenever it changes. */
export function useTreeExpansion(selected: string) {
  const [paths, setPaths] = useState<string[]>([]);
  const [revealedPath, setRevealedPath] = useState("");
  if (revealedPath !== selected) {
    setRevealedPath(selected);
    setPaths([...paths, getParentPath(selected)]);
  }
  return {
    isExpanded: (directory: string) => paths.some((path) => isWithin(path, directory)),
    expand: (directory: string) => setPaths((paths) => [...paths, directory]),
    collapse: (directory: string) =>
      setPaths((paths) => paths.map((path) => (isWithin(path, directory) ? getParentPath(directory) : path))),
  };
}

type TreeProps = {
  root: string;
  selected: string;
  expansion: ReturnType<typeof useTreeExpansion>;
  onSelect: (entry: FileEntry) => void;
  directoriesOnly?: boolean;
  /** Renders the controls at the end of a row. They must use tabIndex, so that Tab does not stop at every row. */
  renderActions?: (entry: FileEntry, tabIndex: number) => ReactNode;
};

/** A lazily loaded directory tree, navigable with the arrow keys, Home, End and type-ahead. */
export function FileTree(props: TreeProps) {
  const [focused, setFocused] = useState<string>();
  return (
    <div
      className="tree"
      role="tree"
      aria-label={props.directoriesOnly ? "Folders" : "Files"}
      // The tree is the tab stop and delegates focus to a row, because any row can be collapsed or deleted.
      tabIndex={focused === undefined ? 0 : -1}
      onFocus={({ target, currentTarget: tree }) => {
        if (target !== tree) return setFocused(target.closest<HTMLElement>("[role=treeitem]")?.dataset.path);
        if (tree.matches(":focus-visible"))
          (tree.querySelector<HTMLElement>("[aria-selected=true]") ?? getRows(tree)[0])?.focus();
      }}
      onBlur={({ relatedTarget, currentTarget }) => currentTarget.contains(relatedTarget) || setFocused(undefined)}
      onKeyDown={moveFocus}
    >
      <TreeRows {...props} directory={props.root} level={1} focused={focused} />
    </div>
  );
}

const getRows = (tree: Element) => [...tree.querySelectorAll<HTMLElement>("[role=treeitem]")];

function moveFocus(event: KeyboardEvent) {
  const rows = getRows(event.currentTarget);
  const index = rows.indexOf(event.target as HTMLElement);
  const row = rows[index];
  if (!row || event.ctrlKey || event.metaKey || event.altKey) return;
  const [previousRows, nextRows] = [rows.slice(0, index), rows.slice(index + 1)];
  const getLevel = (row?: HTMLElement) => Number(row?.ariaLevel);
  const keyHandlers: Record<string, () => HTMLElement | void> = {
    ArrowDown: () => nextRows[0],
    ArrowUp: () => previousRows.at(-1),
    Home: () => previousRows[0],
    End: () => nextRows.at(-1),
    Enter: () => row.click(),
    " ": () => row.click(),
    ArrowRight: () =>
      row.ariaExpanded === "false" ? row.click() : getLevel(nextRows[0]) > getLevel(row) ? nextRows[0] : row,
    ArrowLeft: () =>
      row.ariaExpanded === "true"
        ? row.click()
        : previousRows.findLast((candidate) => getLevel(candidate) < getLevel(row)),
  };
  const findByInitial = () =>
    [...nextRows, ...previousRows].find((candidate) => candidate.ariaLabel?.toLowerCase().startsWith(event.key));
  const handler = keyHandlers[event.key] ?? (event.key.length === 1 ? findByInitial : undefined);
  if (!handler) return;
  event.preventDefault();
  handler()?.focus();
}

type TreeRowsProps = TreeProps & { directory: string; level: number; focused?: string };

function TreeRows(props: TreeRowsProps) {
  const { directory, level, focused, selected, expansion, onSelect, directoriesOnly, renderActions } = props;
  const { ws } = useShellContext();
  const list = api.useInfiniteQuery(
    "get",
    "/v1/ws/{ws}/files",
    { params: { path: { ws }, query: { path: directory } } },
    { ...cursorPagination, refetchInterval: ({ state }) => !state.error && 10_000 },
  );
  const items = list.data?.pages.flatMap((page) => page.items) ?? [];
  const entries = [
    ...items.filter(({ type }) => type === "directory"),
    ...items.filter(({ type }) => type !== "directory" && !directoriesOnly),
  ];
  const rowProps = {
    role: "treeitem",
    "aria-level": level,
    tabIndex: -1,
    style: { "--level": level } as CSSProperties,
  };
  return (
    <>
      {entries.map((entry) => {
        const isExpanded = entry.type === "directory" ? expansion.isExpanded(entry.path) : undefined;
        return (
          <Fragment key={entry.path}>
            <div
              {...rowProps}
              data-path={entry.path}
              aria-label={entry.name}
              aria-expanded={isExpanded}
              aria-selected={entry.path === selected}
              onClick={() => {
                if (isExpanded !== undefined) (isExpanded ? expansion.collapse : expansion.expand)(entry.path);
                onSelect(entry);
              }}
            >
              {isExpanded ? (
                <ChevronDown />
              ) : (
                <ChevronRight visibility={isExpanded === undefined ? "hidden" : undefined} />
              )}
              {isExpanded === undefined ? <File /> : <Folder />}
              <span className="grow truncate" title={entry.name}>
                {entry.name}
              </span>
              <span className="row" onClick={(event) => event.stopPropagation()}>
                {renderActions?.(entry, entry.path === focused ? 0 : -1)}
              </span>
            </div>
            {isExpanded && <TreeRows {...props} directory={entry.path} level={level + 1} />}
          </Fragment>
        );
      })}
      {list.hasNextPage ? (
        <div {...rowProps} data-path="" className="placeholder-row" onClick={() => void list.fetchNextPage()}>
          Show more
        </div>
      ) : (
        entries.length === 0 && (
          <div {...rowProps} data-path="" className="placeholder-row" aria-disabled>
            {list.error
              ? getErrorMessage(list.error)
              : list.isPending
                ? "Loading…"
                : directoriesOnly
                  ? "No folders"
                  : "Empty"}
          </div>
        )
      )}
    </>
  );
}
