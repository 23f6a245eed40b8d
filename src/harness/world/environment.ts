// The variables that a world's programs start with. Of the operator's, only where languages are is passed on.
import { join } from 'node:path';
import { packagePath } from '../../system/paths.ts';

const MADE_UP_KEY = 'sk-made-up-for-a-test';

/** For builds and worlds alike. Caches are temporary, as what a build leaves in `home` is kept and is read-only. */
export function baseEnvironment(
  runtimes: Record<string, string>,
  home: string,
  temporary: string,
): Record<string, string> {
  const caches = ['npm_config_cache', 'PIP_CACHE_DIR', 'UV_CACHE_DIR', 'GOCACHE'];
  return {
    ...runtimes,
    ...Object.fromEntries(caches.map((name) => [name, join(temporary, name.toLowerCase())])),
    PATH: `${join(home, '.local/bin')}:${runtimes.PATH}`,
    HOME: home,
    TMPDIR: temporary,
    USER: 'agent',
    LANG: 'C.UTF-8',
    TZ: 'UTC',
    NO_COLOR: '1',
    DO_NOT_TRACK: '1',
    PYTHONUNBUFFERED: '1',
    PIP_DISABLE_PIP_VERSION_CHECK: '1',
    GOFLAGS: '-modcacherw',
    npm_config_audit: 'false',
    npm_config_fund: 'false',
    npm_config_update_notifier: 'false',
  };
}

export function networkEnvironment(modelUrl: string, gateUrl: string): Record<string, string> {
  const proxies = { http_proxy: gateUrl, https_proxy: gateUrl, no_proxy: 'localhost,127.0.0.1,::1' };
  return {
    ...proxies,
    ...Object.fromEntries(Object.entries(proxies).map(([name, value]) => [name.toUpperCase(), value])),
    NODE_USE_ENV_PROXY: '1',
    NODE_OPTIONS: `--require ${JSON.stringify(packagePath('dist/redirect.cjs'))}`,
    ASSAY_MODEL_URL: modelUrl,
    OPENAI_BASE_URL: `${modelUrl}/v1`,
    OPENAI_API_BASE: `${modelUrl}/v1`,
    OPENAI_API_KEY: MADE_UP_KEY,
    OPENAI_AGENTS_DISABLE_TRACING: '1',
    ANTHROPIC_BASE_URL: modelUrl,
    ANTHROPIC_API_URL: modelUrl,
    ANTHROPIC_API_BASE: modelUrl,
    ANTHROPIC_API_KEY: MADE_UP_KEY,
  };
}
