// Pinned to 1.5, which ships no types: 1.6 crashes Node 20 on import.
declare module 'fs-native-extensions' {
  export function tryLock(fd: number, offset?: number, length?: number, options?: { shared: boolean }): boolean;
}
