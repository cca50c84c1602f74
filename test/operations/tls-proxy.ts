// Stands where Temporal Cloud's front door would: it ends TLS, wants a client certificate or an API key,
// and passes the calls on to a real Temporal.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';

const UNAUTHENTICATED = { ':status': 200, 'content-type': 'application/grpc', 'grpc-status': '16' };

/** An authority, and the certificates that it has signed for the server and a client, as files in `folder`. */
export function makeCertificates(folder: string, serverName: string) {
  function make(name: string, options: string) {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`;
    const args = `${request} -keyout ${name}.key -out ${name}.pem ${options}`.trim().split(' ');
    execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' });
    return { key: join(folder, `${name}.key`), cert: join(folder, `${name}.pem`) };
  }
  const signed = '-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE';
  return {
    ca: make('ca', '').cert,
    server: make('server', `${signed} -addext subjectAltName=DNS:${serverName}`),
    client: make('client', signed),
  };
}

export async function startTlsProxy(target: string, { ca, server: own }, apiKey: string) {
  const calls: { method: string; by: 'key' | 'certificate' | undefined }[] = [];
  const temporal = connect(`http://${target}`).on('error', () => {});
  const [key, cert, authority] = [own.key, own.cert, ca].map((file) => readFileSync(file));
  const server = createSecureServer({ key, cert, ca: authority, requestCert: true, rejectUnauthorized: false });
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    const byCertificate = stream.session.socket.authorized ? 'certificate' : undefined;
    const by = headers.authorization === `Bearer ${apiKey}` ? 'key' : byCertificate;
    calls.push({ method: headers[':path'].split('/').at(-1), by });
    if (!by) return stream.respond(UNAUTHENTICATED, { endStream: true });

    const upstream = temporal.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.destroy());
    let trailers = {};
    upstream.on('trailers', (given) => (trailers = given));
    upstream.on('response', (answer) => {
      if (stream.destroyed) return;
      // An answer that is only a status has it in its headers.
      if ('grpc-status' in answer) return stream.respond(answer, { endStream: true });
      stream.respond(answer, { waitForTrailers: true });
      upstream.pipe(stream).on('wantTrailers', () => stream.sendTrailers(trailers));
    });
    stream.on('close', () => upstream.destroy()).pipe(upstream);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  function close() {
    server.close();
    temporal.destroy();
  }
  return { address: `127.0.0.1:${server.address().port}`, calls, close };
}
