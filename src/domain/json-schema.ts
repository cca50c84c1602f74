// Checks against JSON Schemas that callers and MCP servers bring, which cannot be trusted to be harmless.
import { createContext, Script } from 'node:vm';
import type { Ajv, ErrorObject, Options, ValidateFunction } from 'ajv';
import { messageOf } from './errors.ts';

type Schema = Record<string, unknown>;

const MAX_CACHED_SCHEMAS = 256;
const MAX_CACHED_CHARS = 4_000_000;
const MAX_FAULTS_SHOWN = 5;
const COMPILE_LIMIT_MS = 1000;
const CHECK_LIMIT_MS = 250;

/** Why the schema cannot be used. */
export async function schemaProblem(schema: Schema): Promise<string | undefined> {
  const validate = await validatorFor(schema);
  return typeof validate === 'string' ? validate : undefined;
}

/** Where the value departs from the schema. */
export async function mismatch(schema: Schema, value: unknown): Promise<string | undefined> {
  const validate = await validatorFor(schema);
  if (typeof validate === 'string') return `the schema cannot be used: ${validate}`;
  try {
    return within(CHECK_LIMIT_MS, () => validate(value)) ? undefined : explain(validate.errors);
  } catch (error) {
    return `the value cannot be checked: ${messageOf(error)}`;
  }
}

/** In order of last use. */
const validators = new Map<string, ValidateFunction | string>();
let cachedChars = 0;
let drafts: ReturnType<typeof loadDrafts> | undefined;

async function validatorFor(schema: Schema): Promise<ValidateFunction | string> {
  drafts ??= loadDrafts();
  const { draft7, draft2020 } = await drafts;
  const key = JSON.stringify(schema);
  let validate = validators.get(key);
  if (!validate) {
    const { $schema, $async: _, ...rules } = schema;
    const declared = /draft-0\d/.test(String($schema)) ? draft7 : draft2020;
    validate = declared(rules);
    // Many schemas use forms of an older draft without saying so.
    if (typeof validate === 'string' && declared === draft2020) validate = draft7(rules);
  }
  remember(key, validate);
  return validate;
}

function remember(key: string, validate: ValidateFunction | string): void {
  if (!validators.delete(key)) cachedChars += key.length;
  validators.set(key, validate);
  for (const oldest of validators.keys()) {
    if (validators.size <= MAX_CACHED_SCHEMAS && cachedChars <= MAX_CACHED_CHARS) break;
    validators.delete(oldest);
    cachedChars -= oldest.length;
  }
}

async function loadDrafts() {
  const [{ Ajv }, { Ajv2020 }] = await Promise.all([import('ajv'), import('ajv/dist/2020.js')]);
  return { draft7: compilerFor(Ajv), draft2020: compilerFor(Ajv2020) };
}

/** Patterns written for other languages often have escapes such as `\_`, which Unicode mode refuses. */
function lenientRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  ownProperties: true,
  validateFormats: false,
  logger: false,
  code: { optimize: false, regExp: Object.assign(lenientRegExp, { code: 'lenientRegExp' }) },
};

function compilerFor(Draft: new (options: Options) => Ajv) {
  const meta = new Draft(OPTIONS);
  return (schema: Schema): ValidateFunction | string => {
    try {
      // Compiles the meta-schema on first use, where no time limit can leave it half made.
      meta.validateSchema({});
      if (!within(COMPILE_LIMIT_MS, () => meta.validateSchema(schema))) return explain(meta.errors);
      // An instance remembers every `$id` that it has seen, so each schema gets its own.
      const own = new Draft({ ...OPTIONS, validateSchema: false }).removeKeyword('id');
      return within(COMPILE_LIMIT_MS, () => own.compile(schema));
    } catch (error) {
      return messageOf(error);
    }
  };
}

function explain(errors: ErrorObject[] | null | undefined): string {
  const faults = (errors ?? []).slice(0, MAX_FAULTS_SHOWN).map(({ instancePath, message, params }) => {
    const detail =
      params.additionalProperty ?? params.unevaluatedProperty ?? params.allowedValues ?? params.allowedValue;
    return `${instancePath} ${message}${detail === undefined ? '' : `: ${JSON.stringify(detail)}`}`.trim();
  });
  return [...new Set(faults)].join('; ');
}

let timed: { script: Script; context: { work?: () => unknown } } | undefined;

/** Nothing but a script's timeout can stop a regular expression that backtracks without end. */
function within<T>(limitMs: number, work: () => T, timeout = limitMs): T {
  timed ??= { script: new Script('work()'), context: createContext() };
  const before = process.cpuUsage();
  try {
    timed.context.work = work;
    return timed.script.runInContext(timed.context, { timeout });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    // The timeout goes by the clock, and a process that was starved or frozen has not had its chance.
    if (process.cpuUsage(before).user / 1000 < limitMs / 2) return within(limitMs, work, timeout * 2);
    throw new Error(`it takes more than ${limitMs} ms; make the schema or its patterns simpler`);
  } finally {
    timed.context.work = undefined;
  }
}
