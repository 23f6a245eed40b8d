import type { Bench } from '../../device/bench.ts';
import { Heat, shuffled } from './heat.ts';
import type { Rules } from './job.ts';
import { Seeds } from './seeds.ts';
import { newSide, noTimings, type Side, standing } from './side.ts';

/** Kernels meeting the same problem on one bench, shape by shape. */
export class Contest {
  readonly sides: Side[];
  readonly heats: Heat[];
  readonly seeds = new Seeds();

  constructor(
    readonly bench: Bench,
    readonly shapes: string[],
    kernelCount: number,
    rules: Rules,
  ) {
    this.sides = Array.from({ length: kernelCount }, (_, index) => newSide(index, shapes));
    this.heats = shapes.map((shape) => new Heat(bench, shape, rules, this.seeds));
  }

  /** One case of each shape. It stops once none of `needed` stands. */
  async begin(needed = this.sides): Promise<void> {
    for (const heat of this.heats) if (standing(needed).length) await heat.begin(this.sides);
  }

  /** Brings each shape up to this many cases, and tries each of its variations. */
  async check(cases: number): Promise<void> {
    for (const heat of this.heats) await heat.check(this.sides, cases);
  }

  /** Times every shape, in random order. */
  async round(sides = this.sides): Promise<void> {
    for (const heat of shuffled(this.heats)) await heat.round(sides);
  }

  /** Where their memory happens to lie can make two processes of one kernel differ for life. */
  async restart(): Promise<void> {
    await this.bench.restart();
    for (const heat of this.heats) await heat.rehearse(this.sides);
  }

  forgetTimings(): void {
    for (const side of this.sides) side.timings = noTimings(this.shapes);
  }
}
