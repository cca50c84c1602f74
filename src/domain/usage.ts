import type { Usage } from './views.ts';

export const NO_USAGE: Usage = { input_tokens: 0, output_tokens: 0 };

export const addUsage = (a: Usage, b: Usage): Usage => combine(a, b, 1);
export const subtractUsage = (a: Usage, b: Usage): Usage => combine(a, b, -1);

function combine(a: Usage, b: Usage, sign: 1 | -1): Usage {
  const usage: Usage = {
    input_tokens: a.input_tokens + sign * b.input_tokens,
    output_tokens: a.output_tokens + sign * b.output_tokens,
  };
  if (a.cost_usd === undefined && b.cost_usd === undefined) return usage;
  // Rounded so that sums of prices do not grow floating-point tails.
  return { ...usage, cost_usd: Number(((a.cost_usd ?? 0) + sign * (b.cost_usd ?? 0)).toFixed(10)) };
}

export const tokensOf = (usage: Usage): number => usage.input_tokens + usage.output_tokens;
