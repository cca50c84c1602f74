// A task names its model and its secrets. What the names stand for is up to the worker's configuration.
import type { Config, ModelConfig } from '../domain/config.ts';
import { HoldfastError } from '../domain/errors.ts';
import type { TaskSettings } from '../domain/task-settings.ts';

export function modelOf(config: Config, { model }: TaskSettings): ModelConfig {
  const found = config.models[model];
  if (found) return found;
  throw new HoldfastError('model_not_configured', `The worker has no model "${model}". Configure it and retry.`);
}

/** Those that this worker has. */
export function secretsOf(config: Config, { secrets }: TaskSettings): Record<string, string> {
  const values = secrets.map((name) => [name, process.env[config.secrets[name]?.env ?? '']]);
  return Object.fromEntries(values.filter(([, value]) => value));
}

export function checkSecrets(config: Config, settings: TaskSettings): void {
  const known = secretsOf(config, settings);
  const missing = settings.secrets.find((name) => !Object.hasOwn(known, name));
  if (!missing) return;
  const variable = config.secrets[missing]?.env;
  const remedy = variable ? `Set ${variable} for the worker` : 'Add it to the configuration';
  throw new HoldfastError('secret_not_set', `The worker has no value for the secret ${missing}. ${remedy} and retry.`);
}
