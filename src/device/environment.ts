import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { allowedEnvironment } from '../system/environment.ts';
import { packagePath } from '../system/paths.ts';
import type { DeviceFacts } from './device.ts';

const TOOLCHAIN_VARIABLES =
  /^(CC|CXX|CPATH|LIBRARY_PATH|VIRTUAL_ENV|CONDA_PREFIX|CUDA_HOME|CUDA_PATH|ROCM_PATH|(CUDA|HIP|ROCR)_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|HSA_\w+|NCCL_\w+)$/;

/**
 * Freed memory is kept and used again, as in a long-running program, or page faults would be most of what is timed.
 * The caches of small blocks must go, because they keep a freed tensor's block from fitting the next aligned request.
 * Huge pages make what is still new quick to touch.
 */
const ALLOCATOR = { mmap_max: 0, trim_threshold: 2 ** 40, tcache_count: 0, mxfast: 0, hugetlb: 1 };

/** A GPU if the machine has one that it lets us see. */
export function probeDeviceKind(): DeviceFacts['kind'] {
  const isMasked = ['', '-1'].includes(process.env.CUDA_VISIBLE_DEVICES ?? 'all');
  return !isMasked && ['/dev/nvidiactl', '/dev/kfd'].some(existsSync) ? 'cuda' : 'cpu';
}

/** For the fork server and all that descends from it. */
export function driverEnvironment(python: string, kind: DeviceFacts['kind'], threads: number): Record<string, string> {
  const imports = [packagePath('src/device/driver'), packagePath('src/device/driver/helper'), process.env.PYTHONPATH];
  return {
    ...allowedEnvironment(TOOLCHAIN_VARIABLES),
    PATH: `${dirname(python)}:${process.env.PATH}`,
    PYTHONPATH: imports.filter(Boolean).join(':'),
    // A pool of compiler processes would be killed between calls, like any process that a kernel leaves.
    TORCHINDUCTOR_COMPILE_THREADS: '1',
    // Each kernel has a cache of its own, and would repeat this header's build and these trials of the compiler.
    TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS: '0',
    TORCHINDUCTOR_VEC_ISA_OK: '1',
    OMP_NUM_THREADS: String(threads),
    MKL_NUM_THREADS: String(threads),
    OPENBLAS_NUM_THREADS: String(threads),
    GLIBC_TUNABLES: Object.entries(ALLOCATOR)
      .map(([name, value]) => `glibc.malloc.${name}=${value}`)
      .join(':'),
    GLOO_SOCKET_IFNAME: 'lo',
    ...(kind === 'cpu' && { TRITON_INTERPRET: '1', CUDA_VISIBLE_DEVICES: '', HIP_VISIBLE_DEVICES: '' }),
  };
}

/** Everything that a kernel writes goes to its own folder, so it cannot spoil what another has compiled. */
export function kernelEnvironment(folder: string): Record<string, string> {
  const caches = {
    XDG_CACHE_HOME: '',
    ASSAY_CACHE_DIR: '/assay',
    TORCHINDUCTOR_CACHE_DIR: '/inductor',
    TORCH_EXTENSIONS_DIR: '/extensions',
    TRITON_CACHE_DIR: '/triton',
    CUDA_CACHE_PATH: '/cuda',
  };
  const cacheEntries = Object.entries(caches).map(([name, path]) => [name, `${folder}/cache${path}`]);
  return { ...Object.fromEntries(cacheEntries), HOME: `${folder}/tmp`, TMPDIR: `${folder}/tmp` };
}
