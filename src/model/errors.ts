import { HoldfastError } from '../domain/errors.ts';
import type { Usage } from '../domain/views.ts';

/** What the caller does next: waits and tries again, gives up, compacts, or leaves the images out. */
export type ModelErrorKind = 'transient' | 'fatal' | 'overflow' | 'image_rejected';

export const MODEL_ERROR_CODES: Record<ModelErrorKind, string> = {
  transient: 'model_unavailable',
  fatal: 'model_error',
  overflow: 'context_overflow',
  image_rejected: 'image_rejected',
};

export class ModelError extends HoldfastError {
  readonly kind: ModelErrorKind;
  readonly retryAfterMs?: number;
  /** What the provider charged before it failed. */
  readonly usage?: Usage;

  constructor(kind: ModelErrorKind, message: string, details: { retryAfterMs?: number; usage?: Usage } = {}) {
    super(MODEL_ERROR_CODES[kind], message);
    this.kind = kind;
    this.retryAfterMs = details.retryAfterMs;
    this.usage = details.usage;
  }
}
