// Exact probabilities for counts of passes and failures.

const TAIL = 0.025;
const BISECTIONS = 40;
const ROUNDING = 1e-9;
const NEGLIGIBLE = 1e-30;

const logFactorials = [0];

export function logChoose(n: number, k: number): number {
  return k < 0 || k > n ? -Infinity : logFactorial(n) - logFactorial(k) - logFactorial(n - k);
}

/** Clopper and Pearson's 95% interval. A count that is not whole is rounded outwards. */
export function binomialInterval(successes: number, trials: number): [number, number] {
  return [lowerBound(successes, trials), 1 - lowerBound(trials - successes, trials)];
}

/** Of `trials`, `failures` failed; `drawn` of the trials are looked at, and `seen` of those failed. */
export type Stratum = { trials: number; failures: number; drawn: number; seen: number };

/** The chance of seeing so many failures in all, or more, if each stratum's trials were drawn at random. */
export function chanceOfSoMany(strata: Stratum[]): number {
  // chances[i] is that of `least + i` failures.
  let chances = [1];
  let least = 0;
  for (const { trials, failures, drawn } of strata) {
    const next = new Array<number>(chances.length + Math.min(failures, drawn)).fill(0);
    for (let count = 0; count <= Math.min(failures, drawn); count++) {
      const ways = logChoose(failures, count) + logChoose(trials - failures, drawn - count);
      const chance = Math.exp(ways - logChoose(trials, drawn));
      chances.forEach((earlier, index) => {
        next[index + count] = (next[index + count] as number) + earlier * chance;
      });
    }
    const matters = (chance: number): boolean => chance > NEGLIGIBLE;
    least += next.findIndex(matters);
    chances = next.slice(next.findIndex(matters), next.findLastIndex(matters) + 1);
  }
  const seen = strata.reduce((total, stratum) => total + stratum.seen, 0);
  const tail = chances.slice(Math.max(0, seen - least)).reduce((total, chance) => total + chance, 0);
  return Math.min(1, Math.max(tail, NEGLIGIBLE));
}

function lowerBound(successes: number, trials: number): number {
  const whole = Math.floor(successes + ROUNDING);
  let [low, high] = [0, whole / trials];
  for (let step = 0; step < BISECTIONS && whole > 0; step++) {
    const rate = (low + high) / 2;
    let tail = 0;
    for (let count = whole; count <= trials; count++) {
      tail += Math.exp(logChoose(trials, count) + count * Math.log(rate) + (trials - count) * Math.log1p(-rate));
    }
    if (tail < TAIL) low = rate;
    else high = rate;
  }
  return low;
}

function logFactorial(n: number): number {
  for (let next = logFactorials.length; next <= n; next++) {
    logFactorials.push((logFactorials[next - 1] as number) + Math.log(next));
  }
  return logFactorials[n] as number;
}
