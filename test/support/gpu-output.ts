// Written by hand, in the formats of Nsight Compute and Compute Sanitizer.
import { METRICS } from '../../src/kernel/inspection/ncu-findings.ts';

const row = (...cells: string[]) => cells.map((cell) => `"${cell}"`).join(',');
const SCALE = 'void scale<float, (int)4>(float *, int)';
const { compute, memory, dram, occupancy, waves } = METRICS;

export const NCU_LOG = [
  '==PROF== Connected to process 41 (/usr/bin/python3)',
  '==WARNING== Unable to access the following 1 metrics: ctc__rx_bytes_data_user.sum.',
  '',
  '==PROF== Disconnected from process 41',
  row('ID', 'Kernel Name', 'gpu__time_duration.sum', 'dram__bytes_read.sum', compute, memory, dram, occupancy, waves),
  row('', '', 'ns', 'byte', '%', '%', '%', '%', ''),
  row('0', SCALE, '1,234,560', '4,194,304', '20.50', '91.25', '90', '75', '8'),
  row('1', 'reduce', '2048', '128', '1.50', '0.75', 'n/a', '12', '0.01'),
  row('2', SCALE, '10000', '4096', '2', '9', '9', '75', '8'),
  '',
].join('\n');

const log = (text: string) => `COMPUTE-SANITIZER\n${text.trim()}`.replace(/^/gm, '========= ');

const write = (thread: number) => `Invalid __global__ write of size 4 bytes
    at scale(float *)+0x90 in kernel.cu:7
    by thread (${thread},0,0) in block (0,0,0)
    Address 0x7f0000000100 is out of bounds
    and is 1 bytes after the nearest allocation at 0x7f0000000000 of size 256 bytes
`;

export const SANITIZER_LOGS = {
  clean: log('ERROR SUMMARY: 0 errors'),
  overrun: log(`
${write(0)}
${write(1)}
Invalid __shared__ read of size 2 bytes
    at scale(float *)+0x120 in kernel.cu:9
    by thread (3,0,0) in block (1,0,0)

Target application returned an error
ERROR SUMMARY: 130 errors
ERROR SUMMARY: 127 errors were not printed. Use --print-limit option to adjust the number of printed errors`),
  race: log(`
Warning: Race reported between Write access at sum(float *)+0x70 in kernel.cu:4
    and Read access at sum(float *)+0x90 in kernel.cu:5 [256 hazards]

RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)`),
  cutShort: log(`
Error: process didn't terminate successfully
    The application may have hit an error when dereferencing Unified Memory from the host.
Error: Target application terminated before first instrumented API call`),
  unsupported: log(`
Error: Device not supported. Please refer to the "Supported Devices" section of the sanitizer documentation

ERROR SUMMARY: 1 error`),
};
