import { setTimeout as sleep } from 'node:timers/promises';
import { hashOf } from './address.ts';
import type { Link } from './link.ts';
import { Table } from './table.ts';

/** A node that starts under the name of an earlier one replaces it at once, without waiting out its lease. */
export type NodeId = { name: string; incarnation: number };

export type Leases = {
  heartbeatMs: number;
  /** After this much silence a node's actors move. Moving too early is harmless: stale writes are refused. */
  actorMs: number;
  /** After this much its work is declared lost. That restarts long effects, so the lease is longer. */
  workMs: number;
};

export const DEFAULT_LEASES: Leases = { heartbeatMs: 500, actorMs: 2_000, workMs: 20_000 };

type Heartbeat = { format: 1; incarnation: number; left: boolean };
type Peer = Heartbeat & { heardAt: number };

/** Who is alive, judged on this node's own monotonic clock, so that no two clocks need agree. */
export class Membership {
  readonly #peers = new Map<string, Peer>();
  #listeningSince = performance.now();
  #renewedAt = performance.now();

  private constructor(
    private readonly link: Link,
    private readonly table: Table<Heartbeat>,
    readonly self: NodeId,
    private readonly leases: Leases,
    private revision: number,
  ) {}

  static async join(link: Link, name: string, leases: Leases): Promise<Membership> {
    const table = new Table<Heartbeat>(link, 'nodes');
    return link.persist(async () => {
      const earlier = await table.get(name);
      const incarnation = (earlier?.value.incarnation ?? 0) + 1;
      const revision = await table.swap(name, { format: 1, incarnation, left: false }, earlier?.revision ?? 0);
      if (!revision) throw new Error(`another node is joining as ${name}`);
      return new Membership(link, table, { name, incarnation }, leases, revision);
    });
  }

  async run(stop: AbortSignal): Promise<void> {
    await Promise.all([
      this.link.sustain('listening for nodes', stop, (tenure) => this.#listen(tenure)),
      this.link.sustain('the heartbeat', stop, async (tenure) => {
        while (!this.#isReplaced(this.self)) {
          await this.#beat(false);
          await sleep(this.leases.heartbeatMs, undefined, { signal: tenure });
        }
      }),
    ]);
  }

  /** Lets the others take over without waiting. If the server is away, they wait instead. */
  async leave(): Promise<void> {
    await this.link.attempt(() => this.#beat(true)).catch(() => {});
  }

  /** Rendezvous hashing: when a node comes or goes, only its own share of the shards moves. */
  ownsShard(shard: number): boolean {
    if (this.#isReplaced(this.self)) return false;
    const claim = (name: string): number => hashOf(`${shard}/${name}`);
    return [...this.#peers].every(
      ([name, { incarnation }]) =>
        claim(name) <= claim(this.self.name) || this.#silenceMs({ name, incarnation }) > this.leases.actorMs,
    );
  }

  isSelf({ name, incarnation }: NodeId): boolean {
    return name === this.self.name && incarnation === this.self.incarnation;
  }

  /** For this node it means that the others may think so, and that it must stop what it is running. */
  hasLostWork(node: NodeId): boolean {
    if (!this.isSelf(node)) return this.#silenceMs(node) > this.leases.workMs;
    return this.#isReplaced(node) || performance.now() - this.#renewedAt > this.leases.workMs;
  }

  #isReplaced({ name, incarnation }: NodeId): boolean {
    const latest = name === this.self.name ? this.self.incarnation : 0;
    return Math.max(latest, this.#peers.get(name)?.incarnation ?? 0) > incarnation;
  }

  #silenceMs(node: NodeId): number {
    const peer = this.#peers.get(node.name);
    if (this.#isReplaced(node) || (peer?.left && peer.incarnation === node.incarnation)) return Infinity;
    // Silence counts only while our own heartbeats get through; otherwise the fault may be ours.
    return this.#renewedAt - Math.max(peer?.heardAt ?? 0, this.#listeningSince);
  }

  async #listen(tenure: AbortSignal): Promise<void> {
    this.#listeningSince = performance.now();
    for await (const { key, value } of this.table.watch(tenure)) {
      this.#peers.set(key, { ...value, heardAt: performance.now() });
    }
  }

  async #beat(left: boolean): Promise<void> {
    const sentAt = performance.now();
    const { name, incarnation } = this.self;
    const revision = await this.table.swap(name, { format: 1, incarnation, left }, this.revision);
    if (revision) {
      if (sentAt - this.#renewedAt > this.leases.actorMs) this.#listeningSince = sentAt;
      this.revision = revision;
      this.#renewedAt = sentAt;
      return;
    }
    // Either an earlier beat landed unacknowledged, or a successor has taken the name.
    const current = await this.table.get(name);
    if (current?.value.incarnation !== incarnation) return;
    this.revision = current.revision;
    await this.#beat(left);
  }
}
