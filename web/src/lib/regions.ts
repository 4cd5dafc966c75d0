import type { Region, Span } from "../api/admin";

export const saltCount = 0x10000;

export const formatSalt = (salt: number) => salt.toString(16).padStart(4, "0");
export const formatSpan = (span: Span) => `${formatSalt(span.first)}-${formatSalt(span.last)}`;

/** Only such a region has figures. */
export const isServing = ({ state }: Region) => state === "serving";

export type Figure = "series" | "runs" | "runBytes" | "memStoreBytes" | "indexBytes" | "writeRate" | "readRate";

export const total = (regions: Region[], figure: Figure) => regions.reduce((sum, region) => sum + region[figure], 0);
