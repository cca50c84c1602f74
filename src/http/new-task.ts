// From a request to a task's settings: checked against the configuration, with the defaults filled in.
import { type Config, DEMO_MODEL } from '../domain/config.ts';
import { headline, saidIn } from '../domain/content.ts';
import { Refusal } from '../domain/errors.ts';
import { newId } from '../domain/ids.ts';
import { schemaProblem } from '../domain/json-schema.ts';
import { MAX_SETTINGS_BYTES } from '../domain/limits.ts';
import { withDefaults } from '../domain/permissions.ts';
import type { CreateTaskRequest, Input, Limits } from '../domain/requests.ts';
import type { TaskSettings } from '../domain/task-settings.ts';
import type { Sender } from '../outbound/sender.ts';
import type { Db } from '../store/database.ts';
import { acceptMessage } from '../store/inbox.ts';
import type { Written } from '../store/journal.ts';
import { type Submission, submissionOf } from '../store/submissions.ts';
import { insertTask } from '../store/tasks.ts';
import { prepareImage } from '../workspace/images.ts';
import type { Services } from './services.ts';

export const submission = (input: Input, id = newId('input')): Promise<Submission> =>
  submissionOf(id, input, prepareImage);

const invalid = (message: string): Refusal => new Refusal(400, 'invalid_request', message);

/** Does the slow checks now, and gives the write for the caller's transaction. */
export async function prepareTask(
  { config, sender }: Services,
  request: CreateTaskRequest,
  owner: string | undefined,
  inputId?: string,
): Promise<(db: Db) => Promise<Written>> {
  const message = await submission(request.input, inputId);
  const settings = settingsFor(config, request, owner, headline(saidIn(message.input).text) || 'An image');
  if (JSON.stringify(settings).length > MAX_SETTINGS_BYTES) {
    throw invalid(`instructions, tools, env and output_schema together are larger than ${MAX_SETTINGS_BYTES} bytes.`);
  }
  checkUrls(sender, settings);
  await checkSchemas(request);
  const id = request.id ?? newId('task');
  return async (db) => acceptMessage(db, await insertTask(db, { id, owner }, settings), message);
}

function settingsFor(
  config: Config,
  request: CreateTaskRequest,
  owner: string | undefined,
  title: string,
): TaskSettings {
  const {
    instructions,
    workspace = {},
    tools = [],
    env = {},
    secrets = [],
    output_schema,
    webhook,
    metadata = {},
  } = request;
  const unknownSecret = secrets.find((name) => !Object.hasOwn(config.secrets, name));
  if (unknownSecret !== undefined)
    throw invalid(`secrets: "${unknownSecret}" is not among the configuration's secrets.`);
  if (workspace && workspace.mode === 'local' && secrets.length > 0) {
    throw invalid(
      "secrets: they stay on the workers, and a local workspace's commands run on another machine. Leave them out.",
    );
  }
  const twice = tools.find((tool, index) => tools.findIndex(({ name }) => name === tool.name) < index);
  if (twice) throw invalid(`tools: two are named "${twice.name}".`);
  return {
    uid: newId('uid'),
    // No task keeps up an event a millisecond.
    first_seq: request.id === undefined ? undefined : Date.now(),
    title,
    model: modelFor(config, request),
    instructions,
    workspace: workspace
      ? {
          name: workspace.name ?? newId('ws'),
          mode: workspace.mode ?? 'server',
          owner,
          retry: workspace.retry ?? 'always',
          own: workspace.name === undefined,
        }
      : undefined,
    permissions: withDefaults(config.permissions, request.permissions),
    limits: { ...config.limits, ...request.limits },
    tools,
    env,
    secrets,
    output_schema,
    webhook: typeof webhook === 'object' ? webhook.url : webhook,
    metadata,
  };
}

function modelFor(config: Config, { model = config.default_model, limits }: CreateTaskRequest): string {
  if (model === undefined) {
    throw new Refusal(
      400,
      'no_model',
      'No model is configured. Set HOLDFAST_MODEL and OPENAI_API_KEY or OPENAI_BASE_URL.',
    );
  }
  if (!Object.hasOwn(config.models, model)) {
    throw new Refusal(
      400,
      'unknown_model',
      `model: "${model}" is not configured. Choose from: ${Object.keys(config.models).join(', ')}.`,
    );
  }
  checkPriced(config, model, { ...config.limits, ...limits });
  return model;
}

/** A limit that could never be reached would only seem to protect. */
export function checkPriced(config: Config, model: string, limits: Limits | undefined): void {
  if (!limits?.cost_usd || model === DEMO_MODEL || config.models[model]?.price) return;
  throw invalid(
    `limits.cost_usd: the model "${model}" has no price. Give it one in the configuration (0 if it is free).`,
  );
}

function checkUrls(sender: Sender, { tools, webhook }: TaskSettings): void {
  const urls = tools.map(({ url }, index) => ({ field: `tools[${index}].url`, url }));
  for (const { field, url } of [...urls, { field: 'webhook', url: webhook }]) {
    const objection = url && sender.objection(url);
    if (objection) throw invalid(`${field}: ${objection}`);
  }
}

async function checkSchemas({ output_schema, tools = [] }: CreateTaskRequest): Promise<void> {
  const schemas = tools.map(({ parameters }, index) => ({ field: `tools[${index}].parameters`, schema: parameters }));
  if (output_schema) schemas.push({ field: 'output_schema', schema: output_schema });
  for (const { field, schema } of schemas) {
    const problem = await schemaProblem(schema);
    if (problem) throw invalid(`${field}: ${problem}`);
  }
}
