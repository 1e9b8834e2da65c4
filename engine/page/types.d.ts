// The shapes that cross between the page script and its host.

type ObstacleCode =
  | "stale_snapshot"
  | "element_not_found"
  | "ambiguous_match"
  | "option_not_found"
  | "element_hidden"
  | "element_disabled"
  | "pointer_intercepted"
  | "not_editable"
  | "value_rejected"
  | "invalid_argument";

/** An expected reason why something cannot be done. `retry` means that waiting may help. */
interface Obstacle {
  obstacle: ObstacleCode;
  detail: string;
  retry?: true;
  element?: Resolved;
}

/** Finds an element again on a later load of its page. */
interface Locator {
  role: string;
  name: string;
  css: string;
}

type LoginPart = "username" | "password" | "code" | "submit";

/** How the host is to put a value in. `fields.rs` says what each means. */
type FillMethod = "insert" | "clear" | "set" | "keys" | "paste";

type Target =
  | { id: number }
  | { selector: string }
  | { locator: Locator }
  | { focused: true }
  | { login: LoginPart };

interface Resolved extends Locator {
  id: number;
  password: boolean;
  frame?: string;
}

/** What a ref promises about its element. */
interface Identity {
  role: string;
  name: string;
  /** Named as a custom control. Kept with the ref, because cursors change on hover. */
  custom: boolean;
}

/** One line of a snapshot. The keys are short because a page may have 200,000 of them. */
interface SnapshotNode {
  /** Depth. */
  d: number;
  /** Role. */
  r: string;
  /** Name. */
  n?: string;
  /** Id, if it can be acted on. */
  i?: number;
  /** Value. */
  v?: string;
  /** Link target. */
  u?: string;
  /** States. */
  s?: string[];
  /** The frame that it owns. */
  f?: string;
}

interface Point {
  x: number;
  y: number;
}

interface AimOptions {
  enabled: boolean;
  force: boolean;
  guard: boolean;
  attempt: number;
}

/** Left, top, width and height. */
type Rectangle = [number, number, number, number];

interface TextPiece {
  text: string;
  boxes: Rectangle[];
  field?: "text" | "password";
}

interface FramePlacement {
  /** Null if the host has not said which frame the element holds. */
  id: string | null;
  boxes: Rectangle[];
  /** From the frame's viewport to the picture, in the order of a CSS `matrix()`. */
  matrix: number[];
}

interface TextLayout {
  width: number;
  pieces: TextPiece[];
  frames: FramePlacement[];
}
