import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';
import { messageOf } from '../domain/errors.ts';
import { badSetting } from './environment.ts';

interface TemporalConnectOptions {
  namespace: string;
  /** For the client's `Connection` and the worker's `NativeConnection` alike. */
  connectionOptions: ClientConnectConfig['connectionOptions'] & { address: string };
}

/** Address, namespace, TLS and API key, from the TEMPORAL_ variables and profiles. Call it after `loadSettings`. */
export function temporalConnectOptions(): TemporalConnectOptions {
  try {
    const { namespace, connectionOptions } = loadClientConnectConfig();
    return {
      namespace: namespace || 'default',
      connectionOptions: { ...connectionOptions, address: connectionOptions.address || '127.0.0.1:7233' },
    };
  } catch (error) {
    throw badSetting(`The TEMPORAL_ settings cannot be read: ${messageOf(error)}`);
  }
}
