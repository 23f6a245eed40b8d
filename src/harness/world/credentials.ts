// The files of a repository that could lead a test to production.
const ENVIRONMENT_FILE = /^\.env($|[._-])|\.env($|\.(local|prod|dev|stag))|^\.(envrc|flaskenv)$|^\.dev\.vars/i;
const EXAMPLE = /(^|[._-])(example|sample|template|tmpl|dist)($|[._-])/i;
const KEY_STORE = /\.(key|p12|pfx|ppk|jks|keystore|tfstate|tfvars)$|^id_(rsa|dsa|ecdsa|ed25519)$/i;
const SECRETS_FILE = /^\.?(credentials|secrets?|client_secret.*)\.(json|toml|ya?ml|ini)$|^token\.(json|pickle)$/i;
const LOGINS = /^\.(netrc|pypirc|pgpass|git-credentials|ssh|aws|azure|gnupg|kube|mcp\.json)$/;

const MAY_HOLD_KEY = /\.(pem|p8|json|txt|asc)$|^[^.]*$/i;
const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----/;
const REGISTRY_SETTINGS = /^(\.npmrc|\.yarnrc(\.yml)?|pip\.conf)$/;
const LOGIN_LINE = /^.*(_auth|_password|npmAuth|:\/\/[^/\s]+@).*$/gm;

export function isCredentialName(name: string): boolean {
  return [ENVIRONMENT_FILE, KEY_STORE, SECRETS_FILE, LOGINS].some((kind) => kind.test(name)) && !EXAMPLE.test(name);
}

/** Null for a private key. A package manager's settings lose only their logins, since the build may need the rest. */
export function withoutCredentials(name: string, contents: Buffer): Buffer | null {
  if (REGISTRY_SETTINGS.test(name)) return Buffer.from(contents.toString().replace(LOGIN_LINE, ''));
  return MAY_HOLD_KEY.test(name) && PRIVATE_KEY.test(contents.toString('latin1')) ? null : contents;
}
