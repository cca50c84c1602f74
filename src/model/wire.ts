// Chat Completions as providers really speak it. In a reply, any field may be missing or null.

export type ContentPart = { type: 'text'; text: string } | { type: 'image_url'; image_url: { url: string } };

interface SentCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
}

/** An assistant message and its calls may also carry the provider's own fields, sent back as they came. */
export type Message =
  | { role: 'system'; content: string }
  | { role: 'user'; content: string | ContentPart[] }
  | { role: 'assistant'; content: string | null; tool_calls?: SentCall[] }
  | { role: 'tool'; tool_call_id: string; content: string };

export interface RequestBody {
  messages: Message[];
  [parameter: string]: unknown;
}

type Loose<T> = { [K in keyof T]?: T[K] | null };

export type CallDelta = Loose<{
  index: number;
  id: string;
  function: Loose<{ name: string; arguments: string | object }>;
  extra_content: unknown;
}>;

export type ReplyPart = Loose<{ type: string; text: string; thinking: string | ReplyPart[] }>;

export type ReasoningDetail = Loose<{ type: string; index: number; text: string; summary: string; signature: string }>;

export type Delta = Loose<{
  content: string | ReplyPart[];
  refusal: string;
  reasoning_content: string;
  reasoning: string;
  reasoning_details: ReasoningDetail[];
  extra_content: unknown;
  tool_calls: CallDelta[];
}>;

export type ReportedUsage = Loose<{
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
  prompt_tokens_details: Loose<{ cached_tokens: number }>;
  prompt_cache_hit_tokens: number;
  cost: unknown;
  is_byok: boolean;
  cost_details: Loose<{ upstream_inference_cost: number }>;
  cost_in_usd_ticks: number;
}>;

/** `message` stands in for `delta` when a provider answers without streaming. */
type Choice = Loose<{
  index: number;
  delta: Delta;
  message: Delta;
  finish_reason: string;
  error: unknown;
  usage: ReportedUsage;
}>;

export type Chunk = Loose<{
  object: string;
  choices: Choice[];
  usage: ReportedUsage;
  x_groq: Loose<{ usage: ReportedUsage; error: unknown }>;
  error: unknown;
}>;
