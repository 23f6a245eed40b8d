// A WebSocket to the agent, read one frame at a time.
import { on, once } from 'node:events';
import type { WebSocket } from 'ws';
import { codeOf } from '../../system/errors.ts';
import { Fault } from '../fault.ts';
import { awaitAgent, lostAgent, MAX_REPLY_BYTES, tooLarge } from './limits.ts';
import type { CallRequest } from './transport.ts';

const MAX_WAITING_FRAMES = 8;
const CLOSE_MS = 500;

export class AgentSocket {
  readonly #socket: WebSocket;
  readonly #frames: AsyncIterator<Buffer[]>;
  #closure = '';

  private constructor(socket: WebSocket) {
    this.#socket = socket;
    const options = { close: ['close'], highWaterMark: MAX_WAITING_FRAMES };
    this.#frames = on(socket, 'message', options);
    socket.on('close', (code, reason) => {
      this.#closure = `${code} ${reason}`.trim();
    });
    // Errors reach the reader through #frames, which stops listening after the first.
    socket.on('error', () => {});
  }

  static async open(request: CallRequest, path: string, headers: Record<string, string>): Promise<AgentSocket> {
    const { WebSocket } = await import('ws');
    const connect = async (signal: AbortSignal): Promise<AgentSocket> => {
      const connection = await request.agent.connect();
      const socket = new WebSocket(`ws://127.0.0.1${path}`, {
        headers,
        maxPayload: MAX_REPLY_BYTES,
        perMessageDeflate: false,
        createConnection: () => connection,
      });
      const opened = new AgentSocket(socket);
      try {
        await once(socket, 'open', { signal });
        return opened;
      } catch (error) {
        socket.terminate();
        throw error;
      }
    };
    return awaitAgent(request, (signal) => connect(signal).catch(lostAgent));
  }

  send(text: string): void {
    this.#socket.send(text);
  }

  async receive(): Promise<string> {
    const frame = await this.#frames.next().catch((error: unknown) => {
      return lostAgent(codeOf(error) === 'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH' ? tooLarge() : error);
    });
    if (!frame.done) return String(frame.value[0]);
    throw new Fault('agent', 'agent_disconnected', `The agent closed the WebSocket (${this.#closure}) with no reply`);
  }

  /** After a whole conversation the agent gets a proper goodbye, since a reset makes some servers crash. */
  async close(isFinished: boolean): Promise<void> {
    await this.#frames.return?.();
    if (isFinished && this.#socket.readyState === this.#socket.OPEN) {
      this.#socket.resume();
      this.#socket.close(1000);
      await once(this.#socket, 'close', { signal: AbortSignal.timeout(CLOSE_MS) }).catch(() => {});
    }
    this.#socket.terminate();
  }
}
