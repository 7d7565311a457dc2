import { focusManager, MutationCache, QueryClient } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createQueryClient from "openapi-react-query";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** An error response from either API. status is 0 for a network error. */
export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, body: string) {
    super(parseErrorMessage(status, body));
    this.status = status;
  }
}

function parseErrorMessage(status: number, body: string): string {
  if (status === 0) return "Roost cannot be reached. Check your connection and try again.";
  try {
    const { error, message } = JSON.parse(body) as { error: string; message?: string };
    return message ?? error;
  } catch {
    return `The server answered with status ${status}.`;
  }
}

/** Returns whether error is an ApiError with status. */
export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

function createApiError(status: number, body: string, url: string): ApiError {
  // A 401 means that the session has expired. Refetch whoami so that the sign-in screen appears.
  if (status === 401 && !/\/(whoami|login)$/.test(url))
    void queryClient.invalidateQueries({ queryKey: ["get", "/v1/whoami"] });
  return new ApiError(status, body);
}

/** Like fetch, but throws an ApiError unless the status is 2xx. Use it for raw bytes, and api for JSON. */
export async function fetchOrThrow(input: string | Request, init?: RequestInit): Promise<Response> {
  const response = await fetch(input, init).catch((error: unknown) => {
    throw error instanceof TypeError ? new ApiError(0, "") : error;
  });
  if (!response.ok) throw createApiError(response.status, await response.text(), response.url);
  return response;
}

/** The typed client, for calls outside components. It throws an ApiError on failure. */
export const client = createFetchClient<paths>({ fetch: fetchOrThrow });

/** The typed client as hooks: api.useQuery("get", path, init) and api.useMutation("post", path). */
export const api = createQueryClient(client);

/** Every successful mutation invalidates all queries, so screens need no knowledge of each other's data. */
export const queryClient: QueryClient = new QueryClient({
  defaultOptions: {
    queries: { staleTime: 2_000, retry: (failureCount, error) => failureCount < 2 && hasStatus(error, 0) },
  },
  mutationCache: new MutationCache({ onSuccess: () => void queryClient.invalidateQueries() }),
});

/**
 * Runs action with no poll in flight. action moves or deletes a resource and unmounts the components that poll it; a
 * poll between those two steps would get a 404 and briefly show the resource as missing.
 */
export async function runWithPollingPaused(action: () => Promise<void>): Promise<void> {
  focusManager.setFocused(false); // React Query skips refetchInterval while unfocused
  try {
    await queryClient.cancelQueries({ predicate: ({ state }) => state.data !== undefined });
    await action();
  } finally {
    focusManager.setFocused(undefined);
  }
}

/** Returns a multipart body with json in the part partName, followed by files. */
export function buildFormData(partName: string, json: unknown, files: readonly File[]): FormData {
  const body = new FormData();
  body.append(partName, JSON.stringify(json));
  for (const file of files) body.append("files[]", file);
  return body;
}

/** Sends body with XMLHttpRequest, because fetch does not report upload progress. onProgress receives 0 to 1. */
export function uploadWithProgress<ResponseBody>(
  method: string,
  url: string,
  body: FormData | Blob,
  onProgress?: (fraction: number) => void,
): Promise<ResponseBody> {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
    xhr.onerror = () => reject(new ApiError(0, ""));
    xhr.onload = () =>
      xhr.status < 300
        ? resolve(JSON.parse(xhr.responseText) as ResponseBody)
        : reject(createApiError(xhr.status, xhr.responseText, url));
    xhr.open(method, url);
    xhr.send(body);
  });
}

/** Percent-encodes each segment of path. */
export function escapePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

/** Returns the API URL of a file in the drive of workspace ws. */
export function getFileUrl(ws: string, ...parts: string[]): string {
  return `/v1/ws/${ws}/files/${escapePath(parts.filter((partName) => partName !== "" && partName !== ".").join("/"))}`;
}

/** useInfiniteQuery options for cursor-paginated lists. */
export const cursorPagination = {
  pageParamName: "cursor",
  initialPageParam: "",
  getNextPageParam: (page: { nextCursor: string | null }) => page.nextCursor,
};

/** Request headers that make an upsert answer 412 instead of replacing an existing resource. */
export const createOnlyHeaders = { "If-None-Match": "*" } as const;
