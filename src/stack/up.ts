// `holdfast up`: runs the local stack and tells the user about it.

import { styleText } from 'node:util';
import { badSetting } from '../runtime/environment.ts';
import { loadSettings, type Settings } from '../runtime/settings.ts';
import { onShutdown } from '../runtime/shutdown.ts';
import { type Addresses, LocalStack } from './local-stack.ts';

/** For this long, warnings are taken to be about servers that are still starting. */
const QUIET_START_MS = 8000;

const progress = (line: string): void => console.log(styleText('dim', line));

/** The gist of a log line that a person should see. */
function troubleIn(line: string): string | undefined {
  if (!/^\{"level":"(warn|error)"/.test(line)) return undefined;
  try {
    const { msg, err, error } = JSON.parse(line);
    const cause = err ?? error;
    return cause ? `${msg}: ${cause.message ?? cause}` : msg;
  } catch {
    return undefined;
  }
}

function checkProviderKey({ config }: Settings): void {
  const model = config.models[config.default_model ?? ''];
  if (model?.api_key_env && !process.env[model.api_key_env]) {
    throw badSetting(`${model.api_key_env} is not set, and the model "${model.alias}" takes its key from it.`);
  }
}

function welcome({ url, apiKey, logs, temporalAddress, temporalUiUrl }: Addresses, settings: Settings): string {
  // A key that the user chose may be shared with other systems, and output often ends up in logs.
  const hidden = settings.apiKey !== undefined && !process.stdout.isTTY;
  const demo = 'demo, a script. For a real one, set OPENAI_API_KEY (or OPENAI_BASE_URL) and HOLDFAST_MODEL.';
  const rows = {
    Console: styleText('bold', hidden ? url : `${url}/#key=${encodeURIComponent(apiKey)}`),
    API: `${url}/v1`,
    Temporal: [temporalUiUrl, temporalAddress && `(gRPC ${temporalAddress})`].filter(Boolean).join(' '),
    Model: settings.config.default_model ?? demo,
    Logs: logs,
  };
  const table = Object.entries(rows).map(([label, value]) => `  ${label.padEnd(10)}${value}`);
  return `
${styleText('bold', `Holdfast is ready (${process.uptime().toFixed(1)} s).`)} Ctrl-C stops it.

${table.join('\n')}

Try it:

  curl ${url}/v1/tasks -H "Authorization: Bearer ${hidden ? '$HOLDFAST_API_KEY' : apiKey}" \\
    -H 'Content-Type: application/json' -d '{"input": "Write a script and run it"}'
`;
}

export async function up(): Promise<void> {
  const settings = loadSettings();
  checkProviderKey(settings);
  // A terminal or pipe that has gone away must not cut the shutdown short.
  process.stdout.on('error', () => {});

  let quietUntil = Date.now() + QUIET_START_MS;
  let lastTrouble: string | undefined;
  const stack = new LocalStack(settings, {
    report: progress,
    onLog(name, line) {
      const trouble = troubleIn(line);
      if (!trouble || trouble === lastTrouble || Date.now() < quietUntil) return;
      lastTrouble = trouble;
      progress(`${name}: ${trouble}`);
    },
  });

  let stopping = false;
  onShutdown(async () => {
    stopping = true;
    quietUntil = Number.POSITIVE_INFINITY;
    progress('\nStopping. Unfinished tasks go on at the next start.');
    await stack.stop();
  });

  progress(`Starting Holdfast in ${settings.dataDir}`);
  try {
    console.log(welcome(await stack.start(), settings));
    quietUntil = 0;
  } catch (error) {
    if (!stopping) throw error;
  }
}
