import { serverUrl } from "./address";
import { storedAuthorization } from "./credentials";

/** A call that failed. Its status is 0 if no answer came. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly type?: string,
  ) {
    super(message);
  }
}

export const isUnauthorized = (error: unknown) => error instanceof ApiError && error.status === 401;

export interface Reply<T> {
  data: T;
  warnings?: string[];
  infos?: string[];
}

type Fields = Record<string, string | number | undefined>;

export interface Call {
  /** Under /api/v1/. */
  path: string;
  query?: Fields;
  /** A form or a JSON body makes the call a POST. */
  form?: Fields;
  json?: object;
  table?: string;
  authorization?: string;
}

/** Leaves out the fields that are undefined or empty. */
export function searchParams(fields: Fields): URLSearchParams {
  const entries = Object.entries(fields).map(([name, value]) => [name, String(value ?? "")]);
  return new URLSearchParams(entries.filter(([, value]) => value !== ""));
}

export function headersFor(table?: string, authorization = storedAuthorization()): Headers {
  const headers = new Headers();
  if (table) headers.set("X-Scope-OrgID", table);
  if (authorization) headers.set("Authorization", authorization);
  return headers;
}

export async function send<T>(call: Call, signal?: AbortSignal): Promise<Reply<T>> {
  const body = call.form ? searchParams(call.form) : call.json && JSON.stringify(call.json);
  const search = call.query ? `?${searchParams(call.query).toString()}` : "";
  const headers = headersFor(call.table, call.authorization);
  let response: Response, text: string;
  try {
    response = await fetch(`${serverUrl}/api/v1/${call.path}${search}`, {
      method: body ? "POST" : "GET",
      headers,
      body,
      signal,
    });
    text = await response.text();
  } catch {
    throw new ApiError("The server did not answer.", 0);
  }
  if (response.status === 504) throw new ApiError("A proxy gave up waiting for Halite.", 504);
  if (response.status !== 204 && !response.headers.get("Content-Type")?.includes("json")) {
    throw new ApiError(`Something other than Halite's API answered, with status ${response.status}.`, 502);
  }
  const reply = JSON.parse(text || "{}") as Reply<T> & { error?: string; errorType?: string };
  if (!response.ok) throw new ApiError(reply.error ?? response.statusText, response.status, reply.errorType);
  return reply;
}

export const fetchData = async <T>(call: Call, signal?: AbortSignal) => (await send<T>(call, signal)).data;
