// For the small programs that an Agent starts often. `fetch` loads slowly, and gives up after five minutes.
import { request } from 'node:http';

export function post(url: string, token: string | undefined, body: string | Buffer): Promise<string> {
  return new Promise((resolve, reject) => {
    request(url, { method: 'POST', headers: { authorization: `Bearer ${token}` }, agent: false }, (response) => {
      const chunks: Buffer[] = [];
      response.on('data', (chunk: Buffer) => chunks.push(chunk));
      response.on('end', () => resolve(Buffer.concat(chunks).toString()));
      response.on('error', reject);
    })
      .on('error', reject)
      .end(body);
  });
}
