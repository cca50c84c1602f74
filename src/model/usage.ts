import type { ModelConfig } from '../domain/config.ts';
import type { Usage } from '../domain/views.ts';
import type { ReportedUsage } from './wire.ts';

const XAI_TICKS_PER_USD = 1e10;

export function readUsage(reported: ReportedUsage, price: ModelConfig['price']): Usage {
  const input_tokens = count(reported.prompt_tokens);
  // xAI and Gemini leave reasoning out of completion_tokens, but charge for it and count it in the total.
  const output_tokens = Math.max(count(reported.completion_tokens), count(reported.total_tokens) - input_tokens);
  const usage = { input_tokens, output_tokens };
  if (!price) return { ...usage, ...reportedCost(reported) };

  const hits = reported.prompt_tokens_details?.cached_tokens ?? reported.prompt_cache_hit_tokens;
  const cached = Math.min(count(hits), input_tokens);
  const inputCost = (input_tokens - cached) * price.input + cached * (price.cached_input ?? price.input);
  return { ...usage, cost_usd: (inputCost + output_tokens * price.output) / 1e6 };
}

function reportedCost({
  cost,
  is_byok,
  cost_details,
  cost_in_usd_ticks: ticks,
}: ReportedUsage): Pick<Usage, 'cost_usd'> {
  // With the user's own upstream key, OpenRouter's `cost` is only its fee.
  const upstream = (is_byok && Number(cost_details?.upstream_inference_cost)) || 0;
  if (typeof cost === 'number' && cost >= 0) return { cost_usd: cost + upstream };
  return ticks ? { cost_usd: count(ticks) / XAI_TICKS_PER_USD } : {};
}

const count = (value: unknown): number => Math.max(0, Math.round(Number(value)) || 0);
