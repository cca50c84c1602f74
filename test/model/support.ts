import { buildPrompt } from '../../src/model/context.ts';
import { streamReply } from '../../src/model/stream.ts';
import { modelConfig, scriptedProvider } from '../support/scripted-provider.ts';

export const DONE = 'data: [DONE]\n\n';
export const sse = (...chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('');
export const delta = (fields, finish_reason = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] });
export const finish = (reason) => delta({}, reason);

export const tool = (name) => ({ name, description: `The ${name} tool.`, parameters: { type: 'object' } });

export function ask(model, { messages = [{ role: 'user', content: 'Hello' }], tools = [], ...hooks } = {}) {
  const quiet = { signal: new AbortController().signal, onText() {}, onCall() {} };
  return streamReply(model, { messages, tools }, { ...quiet, ...hooks });
}

/** What Holdfast makes of one scripted reply: a Reply, or the error. */
export async function outcomeOf(reply, options = {}, overrides = {}) {
  const { model } = await scriptedProvider(() => reply, overrides);
  return ask(model, options).catch((error) => error);
}

export const streamed = (...chunks) => outcomeOf({ raw: sse(...chunks) + DONE });

export const image = (id) => ({ id, media_type: 'image/png', width: 100, height: 100 });

const contentOf = (input) => (typeof input === 'string' ? [{ type: 'text', text: input }] : input);

/** A task's journal, written as the worker would write it. */
export class Journal {
  all = [];
  turns = 0;
  setup = { tools: [tool('read'), tool('shell')], sandbox: { mode: 'isolated' } };
  imagesLoaded = [];

  constructor(model = modelConfig(), settings = {}) {
    this.model = model;
    this.settings = { workspace: { name: 'w', mode: 'server' }, secrets: [], ...settings };
  }

  add(type, fields = {}) {
    const event = { type, seq: this.all.length + 1, turn: `turn${this.turns}`, ...fields };
    this.all.push(event);
    return event;
  }

  start(input) {
    this.turns++;
    this.add('turn.started', { input: contentOf(input) });
    if (this.turns === 1) this.add('context.configured', { setup: this.setup });
    return this;
  }

  steer(input) {
    this.add('steer.applied', { input: contentOf(input) });
  }

  end(phase = 'COMPLETED') {
    this.add('turn.ended', { outcome: { phase, error: { code: 'limit_reached', message: 'Out of rounds.' } } });
  }

  /** Gives the calls, each with its step. */
  reply({ calls = [], ...fields }) {
    const stepped = calls.map((call, index) => {
      const step = `step${this.all.length}_${index}`;
      return { id: `id_${step}`, name: 'read', arguments: {}, step, ...call };
    });
    this.add('model.completed', { model: this.model.alias, text: '', reasoning: '', calls: stepped, ...fields });
    return stepped;
  }

  result({ step }, output, fields = {}) {
    this.add('tool.completed', { step, status: 'ok', output, ...fields });
  }

  round(output, fields = {}) {
    const [call] = this.reply({ calls: [{}], ...fields });
    this.result(call, output);
  }

  get inputs() {
    const from = this.all.findLast(({ type }) => type === 'context.compacted')?.keep_from ?? 0;
    const loadImage = async (id) => {
      this.imagesLoaded.push(id);
      return { media_type: 'image/png', base64: id };
    };
    const events = this.all.filter(({ seq }) => seq >= from);
    return { settings: this.settings, model: this.model, events, loadImage };
  }

  prompt(overrides = {}) {
    return buildPrompt({ ...this.inputs, ...overrides });
  }
}
