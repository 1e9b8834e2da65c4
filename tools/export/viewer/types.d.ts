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
  /** How many rows of each kind a long report holds no details of. */
  left_out?: Record<string, number> | null;
}

interface Verdict {
  events: number;
  ranges: {
    from: number;
    to: number;
    proof: "matched" | "signed" | "unsigned" | "unproven";
    signer: string | null;
  }[];
  breach: Breach | null;
}

interface Breach {
  event: number | null;
  cause: string;
  /** How many events still verify. */
  intact: number;
}

type Facts = [name: string, value: string][];

interface Overview {
  engagement: Record<"client" | "tester" | "authorisation" | "summary", string | undefined>;
  tested: [string, string] | null;
  hosts: Host[];
  identities: { name: string; actions: number; requests: number }[];
  terms: { since: string; facts: Facts }[];
  killed_at: string[];
  has_open_end: boolean;
  /** Null without the data key. */
  results: Results | null;
}

interface Host {
  origin: string;
  path: string | null;
  decision: string;
  is_blocked: boolean;
  requests: number;
  undelivered: number;
  messages: number;
}

interface Results {
  headlines: Record<"findings" | "access" | "coverage" | "changes", string>;
  findings: Finding[];
  access: { identities: string[]; rows: TriedRequest[] };
  untried: { origin: string; method: string; path: string; ogma_history_id: string }[];
  never_followed: string[];
  changes: Change[];
  taken_as_reads: string[];
}

interface Finding {
  finding_id: string;
  title: string;
  severity: string;
  status: string;
  description: string;
  cwe?: number;
  remedy?: string;
  retests: { result: string }[];
  proofs: Proof[];
  steps: string[];
  other_evidence: string[];
  course: { time: string; text: string }[];
}

interface Proof {
  ogma_history_id: string;
  time: string;
  identity: string | null;
  access: string | null;
  reason: string | null;
  values: string[];
  excerpts: string[];
  steps: string[];
  curl: string | null;
}

interface TriedRequest {
  entry_id: string;
  method: string;
  url: string;
  operation: string | null;
  owner: string | null;
  attempts: (Attempt | null)[];
}

interface Attempt {
  ogma_history_id: string;
  standing: "exposed" | "unclear" | "expected" | "protected";
  reason: string;
  remark: string | null;
}

interface Change {
  change_id: string;
  time: string;
  identity: string | null;
  method: string;
  url: string;
  operation?: string;
  outcome: "succeeded" | "unknown";
  created?: string[];
  messages?: number;
  message?: string;
  undone: boolean;
  undone_how?: string;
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
  /** It may have changed what its tab shows. */
  acts: boolean;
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
  /** Sakshi kept it from the target. */
  is_withheld: boolean;
  approval?: "approved" | "denied" | "unanswered";
  status?: number;
  fault?: string;
  ms?: number;
  resource?: string;
}

interface MessageRow extends RowBase {
  kind: "message";
  socket: string;
  origin: string;
  url: string;
  text: string;
}

type Row =
  | ActionRow
  | RequestRow
  | MessageRow
  | (RowBase & { kind: "start"; is_reload: boolean; version: string; facts: Facts })
  | (RowBase & { kind: "intervention"; label: string; text: string })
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

interface Header {
  name: string;
  value: string;
}

interface ShownBody {
  bytes: number;
  /** Absent if it is binary. */
  text?: string;
  cut_at?: number;
  flaw?: string;
}

interface Upload {
  fields: { name: string; file_name?: string; bytes: number; value?: string }[];
  is_cut: boolean;
}

interface SocketDetail {
  messages: { direction: string; opcode: string; body: ShownBody }[];
  count: number;
}

interface RequestDetail {
  request: { protocol: string; headers: Header[]; body: ShownBody; upload?: Upload };
  response?: { status: number; reason: string; headers: Header[]; body: ShownBody };
  error?: string;
  peer?: string;
  tls?: string;
  basis?: string;
  verdict?: { access?: string; reason: string; entry_id: string };
  /** The values that decided a verdict or a finding. */
  marked: string[];
  socket?: SocketDetail;
}

interface PageChange {
  title: string;
  url: string;
  before?: number;
  lines: string[];
  omitted: number;
}

interface WaitingWrite {
  id: string;
  since: string;
  method: string;
  url: string;
  identity: string | null;
  cause: string;
  body: string | null;
  body_bytes: number;
  body_is_cut: boolean;
}

interface Takeover {
  active: boolean;
  by_operator: boolean;
  identity: string | null;
  reason: string;
  ended?: string;
}

/** All but `server` is absent while the project has no journal. */
interface ServerStatus {
  server: "running" | "absent" | "silent";
  pause?: { since: string; reason: string } | null;
  /** Why nothing may be sent now. */
  closed?: string | null;
  waiting?: WaitingWrite[];
  /** The newest one. */
  takeover?: Takeover | null;
}

interface Picker {
  type: string;
  label: string;
  value: string;
  options: { value: string; label: string; disabled: boolean }[];
}

interface LiveView {
  tab_id: string;
  url: string;
  /** Those that the operator holds. */
  tabs: { tab_id: string; title: string }[];
  challenge: { origin: string; scheme: string; realm: string; is_for_page: boolean } | null;
  picker: Picker | null;
  dialog: { type: string; message: string; default_prompt?: string } | null;
  number: number;
  jpeg: string | null;
  width: number;
  height: number;
}

interface PlaybackView {
  view: LiveView;
  user: string | null;
  trace: string;
  step: string;
  time: string;
  differs: boolean;
  misses: number;
  inexact: number;
  remarks: { is_miss: boolean; text: string }[];
}

type Tone = "" | "good" | "warn" | "bad";
type Child = Node | string | false | 0 | null | undefined;
