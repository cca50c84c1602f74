// Turns a provider's error body into a ModelError. Providers agree on neither its shape nor its
// codes, and several give no code at all, so the wording has to count too.

import { isObject, parseJson } from '../domain/json.ts';
import { ModelError, type ModelErrorKind } from './errors.ts';

/** Past this, an explanation is mostly quoting the request. */
const TELLING_CHARS = 1000;
const MAX_NESTING = 8;

const anyOf = (...patterns: RegExp[]) => new RegExp(patterns.map(({ source }) => source).join('|'), 'i');

const OUT_OF_CREDIT = anyOf(
  /insufficient[_ ](quota|balance|credits)|exceeded_current_quota/,
  /billing_(hard_limit|not_active)|credit balance is too low/,
);
const OVERFLOW = anyOf(
  /context[_ ](length|window|size)[_ ](has been )?exceeded|exceed_context_size/,
  /maximum (context|prompt|model) length|exceeds? (the )?(available |model's |max )?context/,
  /(prompt|input) (is )?too long|input token count.{0,40}exceeds|exceeded model token limit/,
  /reduce the length of the messages|longer than the model's context|greater than the context length/,
  /context length is only|request[_ ]too[_ ]large|`max_new_tokens` must be <=|max_tokens must be at least 1, got -/,
  // Ollama, after it has dropped the start of a prompt that did not fit
  /no user query found/,
);
const THROTTLED = /rate.?limit|too many requests|throttl/i;
const ABOUT_IMAGES = /\bimages?\b|image_|_image|\bvision\b|multi-?modal|mmproj|content.{0,20} must be a string/i;
/** For errors inside a stream, which have no status of their own. */
const CALLERS_FAULT = /invalid_(request|argument|api_key)|authentication|permission|not_found|content_(filter|policy)/i;
/** llama.cpp answers these with 500. */
const MISCONFIGURED = /unsupported param|requires --jinja/i;
/** The model wrote a call that the server could not parse; another sample usually does better. */
const BAD_SAMPLE = /tool_use_failed|output_parse_failed/;

/** What an error body says, however deep gateways have wrapped it. */
interface Findings {
  words: string[];
  codes: string[];
  retryDelay?: string;
}

interface Circumstances {
  /** Absent for an error inside a stream. */
  status?: number;
  headers?: Headers;
  sentImages: boolean;
}

export function providerFailure(body: unknown, { status, headers, sentImages }: Circumstances): ModelError {
  const found: Findings = { words: [], codes: [] };
  search(body, found, 0);
  const words = [...new Set(found.words)].join(': ') || (isObject(body) ? JSON.stringify(body) : '');
  const explanation = words || headers?.get('location') || 'no explanation given';
  const innerStatus = found.codes.map(Number).find((code) => code >= 400 && code < 600);
  const said = `${found.codes.join(' ')} ${explanation.slice(0, TELLING_CHARS)}`;
  const retryAfterMs = waitAskedFor(headers, found, said);
  // OpenRouter's 402 names a wait when the credit is only reserved by other calls.
  const kind = status === 402 && retryAfterMs ? 'transient' : classify(status ?? innerStatus, said, sentImages);
  const lead = status ? `answered ${status}` : 'reported an error';
  return new ModelError(kind, `${lead}: ${explanation}`, { retryAfterMs });
}

function classify(status: number | undefined, said: string, sentImages: boolean): ModelErrorKind {
  if (status === 401 || status === 402 || OUT_OF_CREDIT.test(said)) return 'fatal';
  if (status === 413 || OVERFLOW.test(said)) return 'overflow';
  if (status === 429 || THROTTLED.test(said) || BAD_SAMPLE.test(said)) return 'transient';
  // Not every provider says that it was the image. Trying without is how to find out.
  if (sentImages && (ABOUT_IMAGES.test(said) || [400, 415, 422].includes(status ?? 0))) return 'image_rejected';
  if (MISCONFIGURED.test(said)) return 'fatal';
  if (status === undefined) return CALLERS_FAULT.test(said) ? 'fatal' : 'transient';
  // 498 is Groq's "no capacity now".
  return [408, 409, 425].includes(status) || (status >= 498 && status !== 501) ? 'transient' : 'fatal';
}

function search(value: unknown, found: Findings, depth: number): void {
  if (depth > MAX_NESTING) return;
  if (typeof value === 'string') {
    const inner = parseJson(value);
    if (typeof inner === 'object') search(inner, found, depth + 1);
    else if (value.trim()) found.words.push(/^\s*</.test(value) ? visibleText(value) : value);
  } else if (Array.isArray(value)) {
    for (const item of value) search(item, found, depth + 1);
  } else if (isObject(value)) {
    const { code, type, status, status_code, retryDelay, loc, msg } = value;
    found.codes.push(...[code, type, status, status_code].filter(Boolean).map(String));
    if (typeof retryDelay === 'string') found.retryDelay = retryDelay;
    if (msg) found.words.push(Array.isArray(loc) ? `${loc.join('.')}: ${msg}` : String(msg));
    for (const key of ['message', 'error', 'errors', 'detail', 'details', 'metadata', 'raw']) {
      search(value[key], found, depth + 1);
    }
  }
}

/** A proxy's error page. */
const visibleText = (html: string): string => html.replace(/<(style|script)\b.*?(<\/\1>|$)|<[^<>]*>/gis, ' ');

function waitAskedFor(headers: Headers | undefined, { retryDelay }: Findings, said: string): number | undefined {
  const header = headers?.get('retry-after') ?? '';
  const inWords = /(?:try again|retry) in ([\d.hms]+)/i.exec(said)?.[1];
  const waits = [
    Number(headers?.get('retry-after-ms')),
    Number(header) * 1000,
    header.endsWith('GMT') ? Date.parse(header) - Date.now() : 0,
    durationMs(retryDelay ?? inWords ?? ''),
  ];
  return waits.map(Math.ceil).find((wait) => wait > 0);
}

const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** Reads "250ms" or "1m26.4s". */
function durationMs(text: string): number {
  const parts = [...text.matchAll(/([\d.]+)(ms|h|m|s)/g)];
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}
