export type Mode = "enforce" | "monitor";

export interface PolicyBrief {
  name: string;
  source: "api" | "file";
  mode: Mode;
  sandboxes: number;
}

export interface PolicyList {
  policies: PolicyBrief[];
}

export interface PolicyText {
  source: "api" | "file";
  text: string;
}

export interface Finding {
  message: string;
  field: string | null;
  line: number | null;
  column: number | null;
}

export interface Change {
  destination: string;
  port: number;
  kind: string;
  rule?: string;
  reason?: string;
  violation?: boolean;
  events: number;
  sandboxes: number;
}

export interface Changes {
  judged: number;
  newly_denied: Change[];
  newly_allowed: Change[];
  emptied: Change[];
  unknown: string[];
  complete: boolean;
}

export interface Preview {
  valid: boolean;
  errors: Finding[];
  warnings: Finding[];
  definition: { mode?: string } | null;
  changes: Changes | null;
}

export interface Explanation {
  allowed: boolean;
  summary: string;
  rule: { kind: string; text: string; why: string | null; line: number | null } | null;
  missing: string | null;
  notes: string[];
  mode: Mode;
}

export interface Suggestion {
  events: number;
  sandboxes: number;
  text: string | null;
  complete: boolean;
}

export interface Remedy {
  why: string;
  advice: string;
  rule: string | null;
  policy: string | null;
}
