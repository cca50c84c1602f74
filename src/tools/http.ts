import type { ToolCall } from '../domain/events.ts';
import { MAX_HTTP_REPLY_BYTES } from '../domain/limits.ts';
import type { TaskRecord } from '../domain/task-record.ts';
import type { ToolResult } from '../domain/tools.ts';
import type { Reply, Sender } from '../outbound/sender.ts';
import { inDoubt, notSent } from './outcomes.ts';

const DEFAULT_TIMEOUT_SECONDS = 60;
/** A proxy lost touch with the server behind it, which may have done the work. */
const GATEWAY_FAILURES = [502, 504];

export interface Endpoint {
  url: string;
  timeout_s?: number;
  /** It comes from the configuration, not from a caller. */
  trusted: boolean;
}

export async function callHttpTool(
  sender: Sender,
  { url, trusted, timeout_s = DEFAULT_TIMEOUT_SECONDS }: Endpoint,
  { id, owner, settings }: TaskRecord,
  { step, name, arguments: args }: ToolCall,
  signal: AbortSignal,
): Promise<ToolResult> {
  const call = { name, arguments: args, task: id, owner: owner ?? undefined, metadata: settings.metadata };
  const headers = { 'Idempotency-Key': step, ...(owner && { 'Holdfast-Owner': owner }) };
  const answer = await sender.post(
    { url, trusted, id: step, json: JSON.stringify(call), headers, timeoutSeconds: timeout_s },
    signal,
  );
  if ('status' in answer) return resultOf(answer);
  return answer.sent ? inDoubt(answer.reason) : notSent(answer.reason);
}

function resultOf({ status, body }: Reply): ToolResult {
  const notice =
    body.length > MAX_HTTP_REPLY_BYTES ? `\n[The reply was cut off at ${MAX_HTTP_REPLY_BYTES} bytes.]` : '';
  const text = body.toString('utf8', 0, MAX_HTTP_REPLY_BYTES) + notice;
  if (status < 300) return { status: 'ok', output: text || `Done (HTTP ${status}).` };
  const detail = status < 400 ? 'Redirects are not followed.' : text;
  const output = `The tool answered HTTP ${status}. ${detail}`.trim();
  return GATEWAY_FAILURES.includes(status) ? inDoubt(output) : { status: 'error', output };
}
