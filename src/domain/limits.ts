const KB = 1024;
const MB = 1024 * KB;

/** What a caller may bring. Anything past these is refused. */
export const MAX_BODY_BYTES = 32 * MB;
export const MAX_INPUT_CHARS = 1_000_000;
export const MAX_INPUT_IMAGES = 20;
export const MAX_IMAGE_BYTES = 20 * MB;
export const MAX_UPLOAD_BYTES = 10 * 1024 * MB;
export const MAX_LOCAL_DIFF_BYTES = 20 * MB;
export const MAX_JSON_DEPTH = 64;
export const MAX_METADATA_BYTES = 16 * KB;
export const MAX_SETTINGS_BYTES = 1 * MB;
export const MAX_CALLER_TOOLS = 128;
export const MAX_QUEUED_INPUTS = 100;
export const MAX_OPEN_STREAMS = 2000;
export const MAX_WAIT_SECONDS = 600;

/** What is read of another server's answer. */
export const MAX_HTTP_REPLY_BYTES = 1 * MB;
export const MAX_MCP_MESSAGE_BYTES = 32 * MB;

/** What the model is shown of one tool result. */
export const MAX_RESULT_LINES = 2000;
export const MAX_RESULT_BYTES = 50 * KB;
/** How much of one call's output is streamed while it runs. */
export const MAX_LIVE_OUTPUT_CHARS = 256 * KB;

/** How far a turn goes before it gives up. */
export const DEFAULT_ROUNDS = 1000;
export const MAX_FRUITLESS_RECOVERIES = 10;
export const MAX_MODEL_ATTEMPTS = 8;
export const MAX_RETRY_AFTER_MS = 10 * 60_000;
export const MAX_INVALID_ROUNDS = 5;
export const MAX_OUTPUT_REPAIRS = 3;
export const MAX_SUBAGENT_DEPTH = 3;
export const STAGE_PATIENCE_MS = 30_000;
