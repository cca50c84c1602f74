import { hash, timingSafeEqual } from 'node:crypto';
import type { Request, RequestHandler } from 'express';
import { Refusal } from '../domain/errors.ts';

const MAX_OWNER_CHARS = 255;

const digest = (text: string): Buffer => hash('sha256', text, 'buffer');

export function requireKey(apiKey: string): RequestHandler {
  const expected = digest(apiKey);
  return (request, response, next) => {
    const given = /^Bearer +(\S+)$/i.exec(request.get('Authorization') ?? '')?.[1];
    if (given && timingSafeEqual(digest(given), expected)) return next();
    response.setHeader('WWW-Authenticate', 'Bearer');
    const cause = given ? 'The API key is wrong.' : 'The request has no API key.';
    throw new Refusal(
      401,
      'unauthorized',
      `${cause} Send "Authorization: Bearer KEY", with the value of HOLDFAST_API_KEY or the key that \`holdfast up\` prints.`,
    );
  };
}

/** An empty header is refused: read as "no owner", a caller's slip would open every owner's tasks. */
export function ownerOf(request: Request): string | undefined {
  const owner = request.get('Holdfast-Owner');
  if (owner === undefined || (owner.length > 0 && owner.length <= MAX_OWNER_CHARS)) return owner;
  throw new Refusal(400, 'invalid_owner', `Holdfast-Owner must be 1 to ${MAX_OWNER_CHARS} characters, or left out.`);
}
