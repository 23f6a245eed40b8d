// How near a time is to what the device can do, and whether it is possible at all.
import type { Survey } from '../device/bench.ts';
import type { Peak } from '../device/device.ts';
import type { Roofline } from './problem.ts';
import { sum } from './statistics.ts';

/** A measured peak falls short of the true one, and authors count bytes that a clever kernel can skip. */
const BEYOND_DOUBT = 4;
/** Well above 100%, it is the count of bytes that is wrong. */
const MAX_CREDIBLE_UTILISATION = 1.5;

/** That of the fastest level of memory that may hold the data. */
function bandwidthFor({ bandwidth }: Peak, bytes: number): number {
  return (bandwidth.findLast((level) => level.bytes <= bytes) ?? bandwidth[0])?.bytesPerSecond ?? NaN;
}

/** `computing` is NaN if the peak was not measured for one of the types. */
export function secondsAtPeak(
  { bytes, flops }: Pick<Roofline, 'bytes' | 'flops'>,
  peak: Peak,
): { moving: number; computing: number } {
  const computing = sum(
    Object.entries(flops).map(([type, count]) => count && count / (peak.flopsPerSecond[type] ?? NaN)),
  );
  return { moving: bytes / bandwidthFor(peak, bytes), computing };
}

/** No honest call takes fewer seconds. A kernel need not read all of its inputs, but it must write its outputs. */
export function physicalFloor(survey: Survey, roofline: Roofline | undefined, peak: Peak): number {
  const bytes = Math.max(survey.outputBytes, Math.min(roofline?.bytes ?? 0, survey.inputBytes + survey.outputBytes));
  return bytes / bandwidthFor(peak, bytes) / BEYOND_DOUBT;
}

/** The share of the device's peak that a call of `seconds` reaches, or null if that cannot be told. */
export function utilisation(
  seconds: number,
  {
    survey,
    roofline,
    peak,
    deviceName,
  }: { survey: Survey; roofline?: Roofline | undefined; peak: Peak; deviceName: string },
): number | null {
  const words = deviceName.toLowerCase().split(/\s+/);
  const published = Object.entries(roofline?.bestMsByDevice ?? {}).find(([name]) => words.includes(name.toLowerCase()));
  const share = (published ? published[1] / 1_000 : leastSeconds(survey, roofline, peak)) / seconds;
  return share > MAX_CREDIBLE_UTILISATION ? null : share;
}

function leastSeconds(survey: Survey, roofline: Roofline | undefined, peak: Peak): number {
  // With indices among the inputs, most of the others may never be read.
  const bytes = survey.outputBytes + (survey.hasIndices ? 0 : survey.inputBytes);
  const { moving, computing } = secondsAtPeak(roofline ?? { bytes, flops: {} }, peak);
  return Math.max(moving, computing || 0);
}
