const BASICS = /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+_HOME|LD_LIBRARY_PATH)$/;

/** The few variables that any program needs, plus those matching `also`. Everything else may be a secret. */
export function allowedEnvironment(also?: RegExp): Record<string, string> {
  const allowed = Object.entries(process.env).filter(([name]) => BASICS.test(name) || also?.test(name));
  return Object.fromEntries(allowed) as Record<string, string>;
}
