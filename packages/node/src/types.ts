/** What the control API takes and gives. docs/control-api.md and docs/scripts.md describe the fields. */

export interface Call {
  method: string;
  url: string;
  body: unknown;
  model: string | null;
  settings: Record<string, unknown>;
  system: string;
  tools: { name: string; description: string | null; parameters: unknown; settings: Record<string, unknown> }[];
  messages: { role: string; text: string; parts: Part[] }[];
  status: number;
  answer: {
    text: string;
    tool_calls: { name: string; arguments: unknown }[];
    parts: Part[];
    stop: string | null;
    usage: Record<"input" | "cached" | "cache_write" | "output" | "reasoning", number> | null;
    error: string | null;
  };
}

export interface Part {
  type: string;
  [field: string]: unknown;
}

export interface When {
  contains?: string | string[];
  model?: string;
  url?: string;
}

export interface Turn {
  text?: string;
  reasoning?: string;
  tool?: string;
  args?: unknown;
  tools?: { tool: string; args?: unknown }[];
  usage?: { input?: number; output?: number };
  cut_off?: boolean;
  events?: { event?: string; data?: unknown }[];
  body?: unknown;
  when?: When;
}

export interface Fault {
  call?: number | number[];
  when?: When;
  status?: number;
  message?: string;
  retry_after?: string;
  cut_after?: number;
  error_after?: number;
  stall_after?: number;
  delay?: string;
}

export interface Options {
  /** When to ask the provider. The default is `$DUBTAPE_MODE`, else `replay` in CI, else `auto`. */
  mode?: "auto" | "replay" | "refresh" | "record" | "live";
  /** More flags for `dubtape serve`. Those in `$DUBTAPE_FLAGS` are added. */
  flags?: string[];
}
