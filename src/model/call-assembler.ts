import { randomBytes } from 'node:crypto';
import { messageOf } from '../domain/errors.ts';
import type { ModelCall } from '../domain/events.ts';
import { isObject, nestsDeeper, parseJson } from '../domain/json.ts';
import { MAX_JSON_DEPTH } from '../domain/limits.ts';
import { portableCallId } from './call-ids.ts';
import { ModelError } from './errors.ts';
import type { CallDelta } from './wire.ts';

const MAX_CALLS = 512;
/** Where Gemini, and gateways in front of it, put the signature that must come back with a call. */
const ECHOED_FIELDS = /^(extra_content|thought_?signature|provider_specific_fields)$/i;

/** A delta, or the sum of a call's deltas so far. A blank string means absent. */
interface Draft {
  index?: number;
  id: string;
  name: string;
  json: string;
  echo?: Record<string, unknown>;
}

/** Puts tool calls together from deltas. Neither `index` nor `id` can be relied on alone. */
export class CallAssembler {
  readonly #drafts: Draft[] = [];

  get begun(): boolean {
    return this.#drafts.length > 0;
  }

  add({ index, id, function: given, ...rest }: CallDelta): void {
    const echoed = Object.entries(rest).filter(([name, value]) => value && ECHOED_FIELDS.test(name));
    const args = given?.arguments ?? '';
    const delta: Draft = {
      index: index ?? undefined,
      id: String(id ?? '').trim(),
      name: given?.name?.trim() ?? '',
      json: typeof args === 'string' ? args : JSON.stringify(args),
      ...(echoed.length > 0 && { echo: Object.fromEntries(echoed) }),
    };
    if (!delta.id && !delta.name && !delta.json && !delta.echo) return;

    const draft = this.#continuedBy(delta);
    if (draft) extend(draft, delta);
    else if (this.#drafts.push(delta) > MAX_CALLS) {
      throw new ModelError('fatal', `made more than ${MAX_CALLS} tool calls in one reply`);
    }
  }

  /** With `cutOff`, the last call may lack arguments that the model meant to give. */
  finish(cutOff: boolean): ModelCall[] {
    const drafts = this.#drafts.filter(({ name, json }) => name || json.trim());
    return drafts.map((draft) => ({
      id: draft.id || portableCallId(randomBytes(16)),
      name: draft.name || 'unnamed',
      ...readArguments(draft.json, cutOff && draft === drafts.at(-1)),
      ...(draft.echo && { echo: draft.echo }),
    }));
  }

  #continuedBy(delta: Draft): Draft | undefined {
    const atIndex = ({ index }: Draft) => delta.index === undefined || delta.index === index;
    const known = this.#drafts.findLast((draft) => atIndex(draft) && (!delta.id || !draft.id || delta.id === draft.id));
    if (known) return beginsAnother(known, delta) ? undefined : known;
    // Some gateways give every fragment a new id or index. It cannot be a call, since it names no tool.
    const open = this.#drafts.findLast(atIndex) ?? this.#drafts.at(-1);
    return open && !delta.name && delta.json && !isWhole(open.json) ? open : undefined;
  }
}

/** Tells calls apart where id and index do not: both are missing, or the same for all. */
function beginsAnother(draft: Draft, delta: Draft): boolean {
  if (!delta.name || !draft.name) return false;
  if (delta.name !== draft.name) return !isRestOfName(draft, delta);
  if (!delta.json) return !draft.id && isWhole(draft.json);
  return delta.json.startsWith('{') && isWhole(draft.json) && !isRestated(draft, delta);
}

const isRestOfName = (draft: Draft, delta: Draft): boolean => Boolean(draft.id) && !delta.id && !draft.json;

/** Some providers send `{}` before the real arguments, or the whole call once more at the end. */
const isRestated = (draft: Draft, delta: Draft): boolean =>
  Boolean(draft.id) &&
  delta.json.startsWith('{') &&
  (draft.json === '{}' || (delta.json === draft.json && isWhole(draft.json)));

function extend(draft: Draft, delta: Draft): void {
  draft.json = isRestated(draft, delta) ? delta.json : draft.json + delta.json;
  if (delta.name !== draft.name) draft.name += delta.name;
  draft.id ||= delta.id;
  if (delta.echo) draft.echo = { ...draft.echo, ...delta.echo };
}

const isWhole = (json: string): boolean => json.trimEnd().endsWith('}') && parseJson(json) !== undefined;

function readArguments(json: string, cutOff: boolean): Pick<ModelCall, 'arguments' | 'malformed'> {
  const malformed = (why: string) => ({ arguments: {}, malformed: why });
  if (cutOff && !isWhole(json)) {
    return malformed('The reply was cut off before the arguments were complete. Do the work in smaller calls.');
  }
  let value: unknown;
  try {
    value = JSON.parse(json.trim() || '{}') ?? {};
  } catch (error) {
    return malformed(`The arguments are not valid JSON: ${messageOf(error)}`);
  }
  // Some models encode their arguments twice.
  if (typeof value === 'string') value = parseJson(value);
  if (!isObject(value)) return malformed('The arguments must be a JSON object.');
  if (nestsDeeper(value, MAX_JSON_DEPTH)) return malformed(`The arguments nest more than ${MAX_JSON_DEPTH} deep.`);
  return { arguments: value };
}
