import { nestsDeeper, parseJson } from '../domain/json.ts';
import { mismatch } from '../domain/json-schema.ts';
import { MAX_JSON_DEPTH } from '../domain/limits.ts';

/** The answer as JSON that fits the schema, or what to tell the model so that it can mend it. */
export async function readOutput(
  text: string,
  schema: Record<string, unknown>,
): Promise<{ json: unknown } | { problem: string }> {
  const json = [text.trim(), ...fencedBlocks(text).reverse()].map(parseJson).find((value) => value !== undefined);
  if (json === undefined) return refusal('is not valid JSON');
  if (nestsDeeper(json, MAX_JSON_DEPTH)) return refusal(`nests more than ${MAX_JSON_DEPTH} deep`);
  const fault = await mismatch(schema, json);
  return fault ? refusal(`does not fit the schema: ${fault}`) : { json };
}

const refusal = (fault: string) => ({
  problem: `The answer ${fault}. It must be one JSON value that fits the output schema, with no other text.`,
});

/** A fence starts or ends a line, which backticks inside a JSON string cannot do. */
const fencedBlocks = (text: string): string[] =>
  text.split(/^[ \t]*```(?:json\w*)?|```[ \t]*$/im).filter((_, index) => index % 2 === 1);
