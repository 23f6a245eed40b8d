// How the operator's package managers reach their registries, without any login.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { CERTIFICATES } from '../../agent/sandbox/view.ts';

const ADDRESSES = [
  /^(https?|all|no)_proxy$/i,
  /^npm_config_((@.+:)?registry|strict_ssl|(https_)?proxy|noproxy|omit_lockfile_registry_resolved)$/i,
  /^PIP_((EXTRA_)?INDEX_URL|NO_INDEX|TRUSTED_HOST|PROXY|(DEFAULT_)?TIMEOUT|RETRIES)$/,
  /^UV_((EXTRA_)?INDEX_URL|(DEFAULT_)?INDEX|NATIVE_TLS)$/,
  /^(GOPROXY|GOSUMDB|GONOSUMDB|GOPRIVATE|COREPACK_NPM_REGISTRY|COREPACK_INTEGRITY_KEYS|YARN_REGISTRY)$/,
];
const PATHS = [
  new RegExp(`^(${CERTIFICATES.join('|')}|GIT_SSL_CAINFO|CARGO_HTTP_CAINFO|PIP_CERT|(PIP|UV)_FIND_LINKS)$`),
  /^npm_config_(cafile|nodedir)$/i,
];

/** It lies among the system's programs, and may hold a token. */
export const GLOBAL_NPM_SETTINGS = join(dirname(dirname(process.execPath)), 'etc/npmrc');

/** `readOnly` are the certificates and local packages that `environment` names. */
export function registrySettings(): { environment: Record<string, string>; readOnly: string[] } {
  const { XDG_CONFIG_HOME = join(homedir(), '.config'), PIP_CONFIG_FILE = '' } = process.env;
  const pipFiles = [
    '/etc/pip.conf',
    join(homedir(), '.pip/pip.conf'),
    join(XDG_CONFIG_HOME, 'pip/pip.conf'),
    PIP_CONFIG_FILE,
  ];
  const settings = [
    ...read(
      ['/etc/npmrc', GLOBAL_NPM_SETTINGS, join(homedir(), '.npmrc')],
      (key) => `npm_config_${key.startsWith('@') ? key : key.replaceAll('-', '_')}`,
    ),
    ...read(pipFiles, (key) => `PIP_${key.toUpperCase().replaceAll('-', '_')}`),
    ...read([join(XDG_CONFIG_HOME, 'go/env')], (key) => key),
    ...Object.entries(process.env).map(([name, value = '']): [string, string] => [
      name.replace(/^npm_config_\w+$/i, (all) => all.toLowerCase()),
      value,
    ]),
  ];
  const matching = (kinds: RegExp[]): [string, string][] =>
    settings.filter(([name]) => kinds.some((kind) => kind.test(name)));
  const passed = matching([...ADDRESSES, ...PATHS]).map(([name, value]) => [
    name,
    value.replace(/(?<=:\/\/)[^/\s]*@/g, ''),
  ]);
  return {
    environment: Object.fromEntries(passed),
    readOnly: matching(PATHS)
      .flatMap(([, value]) => [value, ...value.split(/[\s:]+/)])
      .filter((path) => /^\/[^/]/.test(path)),
  };
}

/** The `key = value` lines of these files, as the variables that mean the same. A value may go on in indented lines. */
function read(files: string[], variableOf: (key: string) => string): [string, string][] {
  return files
    .filter(existsSync)
    .flatMap((file) => [...readFileSync(file, 'utf8').matchAll(/^([\w@][\w@:.-]*) *=(.*(?:\r?\n[ \t]+\S.*)*)/gm)])
    .map(([, key = '', value = '']) => [variableOf(key), value.trim().replace(/^"|"$/g, '').replace(/\s+/g, ' ')]);
}
