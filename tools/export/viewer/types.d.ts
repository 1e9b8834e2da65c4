// The shapes that `projections/src/report` and the console's routes give the viewer.

interface Cover {
  journal: string;
  trace: string | null;
  name: string | null;
  from: number;
  to: number;
  began: number | null;
  ended: number | null;
  head: string | null;
  contents: "masked" | "revealed" | "unmasked" | "sealed" | "shredded";
  /** What is masked, and what cannot be. Null without the data key. */
  masking: string | null;
  /** Some of the events shown were written in journal format 1. */
  has_format_1: boolean;
}

interface Verdict {
  events: number;
  ranges: {
    from: number;
    to: number;
    proof: "matched" | "signed" | "unsigned" | "unproven";
    signer: string | null;
  }[];
  breach: { event: number | null; cause: string } | null;
}

interface AccessRow {
  name: string;
  status?: number;
  ogma_history_id: string;
  entry_id: string;
  /** Absent in a row of release 0.1. */
  access?: string;
  verdict: string;
  reason: string;
  overruled?: { was: string; reason: string };
}

interface RowBase {
  seq: number;
  time: number;
  context?: string;
  identity?: string;
  /** The action that this is a step of, or happened during. */
  action?: number;
  relation?: "caused" | "background" | "unknown";
  /** What a search looks in; worked out at the first search. */
  searchText?: string;
}

interface ActionRow extends RowBase {
  kind: "action";
  tool: string;
  text: string;
  tab?: string;
  code?: string;
  ms?: number;
  access?: AccessRow[];
}

interface RequestRow extends RowBase {
  kind: "request";
  sent_as?: string;
  mixed_credentials?: string[];
  method: string;
  origin: string;
  url: string;
  source: string;
  decision: string;
  status?: number;
  fault?: string;
  ms?: number;
  resource?: string;
}

interface StartRow extends RowBase {
  kind: "start";
  version: string;
  scope: { include: string[]; exclude: string[]; allow_hosts: string[] };
  permissions: { send_requests: boolean; run_scripts: boolean; reveal_credentials: boolean };
}

type Row =
  | ActionRow
  | RequestRow
  | StartRow
  | (RowBase & { kind: "console"; level: string; text: string })
  | (RowBase & { kind: "note"; text: string })
  | (RowBase & { kind: "takeover"; text: string; ms?: number })
  | (RowBase & { kind: "snapshot" | "picture"; action: number; tab: string })
  | (RowBase & { kind: "read"; tool: string })
  | (RowBase & { kind: "mark"; label: string; text: string; alarming: boolean });

interface ActionDetail {
  arguments: Record<string, unknown>;
  url?: string;
  locator?: { css: string; frames: string[] };
  error?: { message: string; next: string };
}

interface HttpMessage {
  protocol: string;
  headers: { name: string; value: string }[];
  body_preview: string;
  body_encoding: string;
  body_bytes: number;
  body_truncated: boolean;
}

interface RequestDetail {
  request: HttpMessage & { url: string };
  response?: HttpMessage & { status: number; reason: string };
  error?: string;
  peer?: string;
  tls?: string;
  basis?: string;
  messages: { direction: string; opcode: string; bytes: number; text?: string }[];
  message_count: number;
}

interface PageChange {
  title: string;
  url: string;
  before?: number;
  lines: string[];
  omitted: number;
}

interface LiveView {
  takeover_id: string;
  reason: string;
  url: string;
  dialog: { type: string; message: string; default_prompt?: string } | null;
  number: number;
  jpeg: string | null;
  width: number;
  height: number;
}

type Tone = "" | "good" | "warn" | "bad";
type Child = Node | string | false | null | undefined;
