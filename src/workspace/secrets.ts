export const MASK = '[secret]';

/** Shorter lines of a secret, such as the braces of a JSON key file, give nothing away. */
const MIN_LINE_CHARS = 12;

type Secrets = Record<string, string> | string[];

/** The forms in which secrets turn up in output, longest first. */
export function formsOf(secrets: Secrets): string[] {
  const forms = Object.values(secrets).flatMap((secret) => [
    secret,
    secret.trim(),
    JSON.stringify(secret).slice(1, -1),
    encodeURIComponent(secret.toWellFormed()),
    ...secret
      .split('\n')
      .map((line) => line.trim())
      .filter((line) => line.length >= MIN_LINE_CHARS),
  ]);
  return [...new Set(forms)].filter((form) => form.trim() !== '').sort((a, b) => b.length - a.length);
}

export type Mask = (text: string) => string;

export function maskFor(secrets: Secrets): Mask {
  const forms = formsOf(secrets);
  if (forms.length === 0) return (text) => text;
  // The mask stands for itself, so that masking twice changes nothing.
  const pattern = new RegExp(
    [...forms, MASK].map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|'),
    'g',
  );
  return (text) => text.replace(pattern, MASK);
}
