/** How kernels are judged. A campaign keeps one policy from start to end. */
export type Policy = {
  /** Null for the problem's own. */
  atol: number | null;
  rtol: number | null;
  /** Whether kernels also meet inputs of other signs and sizes, and parameters other than ones and zeros. */
  varyInputs: boolean;
  minImprovementPct: number;
  minRounds: number;
  /** The limit on loading a kernel, and on each of its calls. */
  timeoutSeconds: number;
};

export const DEFAULT_POLICY: Policy = {
  atol: null,
  rtol: null,
  varyInputs: true,
  minImprovementPct: 1,
  minRounds: 2,
  timeoutSeconds: 300,
};
