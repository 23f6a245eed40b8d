import type { Timed } from '../../device/bench.ts';
import { median } from '../statistics.ts';

/** A call cannot be told from no call below this. */
const RESOLUTION_NS = 500;

/** Turns a span into the time of its call, by taking away what a span with no call costs. */
export class Clock {
  readonly #idleWallNs: number;
  readonly #idleDeviceNs: number;
  /** How far below the referee's own time a reported one may be. */
  readonly #slackNs: number;

  constructor(idle: Timed[]) {
    this.#idleWallNs = Math.min(...idle.map(({ wallNs }) => wallNs));
    this.#idleDeviceNs = Math.min(...idle.map(({ deviceNs }) => deviceNs ?? 0));
    this.#slackNs = 2 * median(idle.map(({ wallNs }) => wallNs));
  }

  callNs({ wallNs, deviceNs }: Timed): number {
    if (deviceNs === null) return Math.max(wallNs - this.#idleWallNs, RESOLUTION_NS);
    return Math.max(deviceNs - this.#idleDeviceNs, wallNs - this.#slackNs, RESOLUTION_NS);
  }
}
