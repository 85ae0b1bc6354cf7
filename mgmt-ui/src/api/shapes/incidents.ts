import type { Labels, Place } from "./sandboxes";

export const CAUSES = ["violation", "tool", "budget", "runtime", "detector", "operator"] as const;

export interface HookResult {
  name: string;
  status: "pending" | "running" | "ok" | "failed" | "timeout";
  attempts: number;
  started_at: string | null;
  finished_at: string | null;
  code: number | null;
  output: string;
  error: string | null;
  truncated: boolean;
}

export interface Incident {
  id: string;
  gateway: string;
  status: "open" | "closed";
  opened_at: string;
  cause: (typeof CAUSES)[number];
  summary: string;
  contained: boolean;
  sandbox: string;
  generation: number;
  policy: string | null;
  labels: Labels;
  addresses: string[];
  note: string | null;
  violations: (Place & { reason: string })[];
  detector: string | null;
  related: { gateway?: string; sandbox: string; generation?: number }[];
  evidence: Record<string, unknown>;
  hooks: HookResult[];
  hooks_finished: boolean;
  timeline: { at: string; kind: string; text: string; by: string | null }[];
  review: { note: string; by: string; at: string } | null;
}

export interface IncidentPage {
  incidents: Incident[];
  next_cursor: string | null;
}
