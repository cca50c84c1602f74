import { DefaultPayloadConverter, type Payload } from '@temporalio/common';

/** By default, one signal that cannot be decoded fails its workflow for good. Ours reaches its handler, and is refused. */
class TolerantConverter extends DefaultPayloadConverter {
  override fromPayload<T>(...args: [Payload, ...never[]]): T {
    try {
      return super.fromPayload(...args);
    } catch {
      return 'an unreadable payload' as T;
    }
  }
}

export const payloadConverter = new TolerantConverter();
