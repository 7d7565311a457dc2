import { useQuery } from "@tanstack/react-query";
import { getFileUrl, hasStatus, queryClient, fetchOrThrow } from "../api/client";

/** The maximum size of a file that the editor opens. */
export const maxTextBytes = 1_000_000;

/** The last fetched state of a file. Only kind "text" round-trips byte for byte. */
export type FileContent =
  | { kind: "text"; etag: string; text: string }
  | { kind: "binary" | "tooLarge"; etag: string; text?: undefined }
  | { kind: "missing"; etag?: undefined; text?: undefined };

const getFileQueryKey = (ws: string, path: string) => ["file", ws, path];

/** Polls the file at path. Requests are conditional, so an unchanged file is not downloaded again. */
export function useFileContent(ws: string, path: string) {
  return useQuery({
    queryKey: getFileQueryKey(ws, path),
    queryFn: ({ signal }) =>
      fetchFileContent(getFileUrl(ws, path), queryClient.getQueryData(getFileQueryKey(ws, path)), signal),
    staleTime: 0,
    refetchInterval: ({ state }) => (state.data?.etag && !state.error ? 2_000 : 15_000),
  });
}

async function fetchFileContent(
  url: string,
  cached: FileContent | undefined,
  signal: AbortSignal,
): Promise<FileContent> {
  const headers = { Range: `bytes=0-${maxTextBytes}`, ...(cached?.etag && { "If-None-Match": cached.etag }) };
  try {
    const response = await fetchOrThrow(url, { headers, signal, cache: "no-store" });
    const etag = response.headers.get("ETag") ?? "";
    const bytes = new Uint8Array(await response.arrayBuffer());
    if (bytes.length > maxTextBytes) return { kind: "tooLarge", etag };
    const text = decodeText(bytes);
    return text === undefined ? { kind: "binary", etag } : { kind: "text", etag, text };
  } catch (error) {
    if (cached && hasStatus(error, 304)) return cached;
    if (hasStatus(error, 404)) return { kind: "missing" };
    throw error;
  }
}

/** Returns bytes as UTF-8 text, or undefined if they are not text. If isTruncated, the last character may be incomplete. */
export function decodeText(bytes: Uint8Array, isTruncated = false): string | undefined {
  try {
    // ignoreBOM preserves a leading byte-order mark in the result.
    return bytes.includes(0)
      ? undefined
      : new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes, { stream: isTruncated });
  } catch {
    return undefined;
  }
}

/**
 * Writes body to path and returns the new ETag. Fails with 412 unless the file matches etag: "*" matches any state, and
 * undefined requires that the file does not exist.
 */
export async function writeFile(ws: string, path: string, body: string | Blob, etag?: string): Promise<string> {
  const headers: HeadersInit = etag === "*" ? {} : etag ? { "If-Match": etag } : { "If-None-Match": "*" };
  const response = await fetchOrThrow(getFileUrl(ws, path), { method: "PUT", headers, body });
  const result = (await response.json()) as { etag: string };
  // An in-flight response would contain the previous content.
  await queryClient.cancelQueries({ queryKey: getFileQueryKey(ws, path) });
  if (typeof body === "string")
    queryClient.setQueryData<FileContent>(getFileQueryKey(ws, path), { kind: "text", etag: result.etag, text: body });
  return result.etag;
}

/** Creates the file at path, and throws if it already exists. */
export async function createFile(ws: string, path: string, body: string | Blob) {
  await writeFile(ws, path, body).catch((error: unknown) => {
    throw hasStatus(error, 412) ? new Error(`${path} already exists.`) : error;
  });
}

export const getZipUrl = (ws: string, path: string) => `/v1/ws/${ws}/zip?${new URLSearchParams({ path })}`;

export function startDownload(href: string) {
  Object.assign(document.createElement("a"), { href, download: "" }).click();
}
