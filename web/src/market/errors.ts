import { ApiError, type Schemas } from "../api/client";

type ErrorCode = Schemas["InstallRefusal" | "ListingRefusal"]["error"];

/** Messages by error code, because the marketplace's typed errors contain only a code. */
export const errorMessages: Record<ErrorCode, string> = {
  publishing_disabled: "Publishing is turned off on this server. Its operator can turn it on.",
  listing_anchor_subscribed: "This agent is a replica, so it cannot be published. Clone or detach it first.",
  listing_already_exists: "This agent is listed already, or its listing is in quarantine.",
  reserved_title: "An official agent has this title, or this agent's name. Choose another.",
  listing_not_found: "This workspace no longer has this listing.",
  path_exists: "Its folder already exists. Install it under another name.",
  agent_limit_exceeded: "This workspace has reached its agent limit. Unregister one, and try again.",
  pull_failed: "Its files could not be fetched, so nothing was installed. Try again in a moment.",
  install_failed:
    "It could not be written to the drive, so nothing was installed. The workspace may have reached its storage quota: see Usage > Storage, then try again.",
  listing_unavailable:
    "This listing is not available. It may be in quarantine, or its folder may be invalid or missing.",
  listing_removed: "Its publisher has removed this listing from the catalog.",
};

/** Returns the code of a typed error. ApiError uses the code as its message if the response has no message. */
export function getErrorCode(error: unknown): ErrorCode | undefined {
  return error instanceof ApiError && Object.hasOwn(errorMessages, error.message)
    ? (error.message as ErrorCode)
    : undefined;
}

/** Rethrows error, replacing a known error code with its message. */
export function rethrowWithMessage(error: unknown): never {
  const code = getErrorCode(error);
  throw code ? new Error(errorMessages[code]) : error;
}
