import type pg from 'pg';
import { randomHex } from '../../../system/digest.ts';
import { InputError, messageOf } from '../../../system/errors.ts';
import { decodeText } from '../../../system/files.ts';
import type { Kind, SeedFile, StoreRecipe } from '../kind.ts';
import { isJsonFile, isSqliteDatabase, loading } from '../seeds.ts';
import { insertionsIn } from '../sql.ts';
import { Reader } from './reader.ts';
import { runScript, type Statement, statementsOf } from './script.ts';
import { Server } from './server.ts';
import { PostgresStore, TEMPLATE } from './store.ts';
import { advanceSequences, applyEdits, tablesOf } from './tables.ts';

/** Only a superuser may create these, yet they give no way out of the database. */
const SAFE_EXTENSION = /^CREATE\s+EXTENSION\s+(?:IF\s+NOT\s+EXISTS\s+)?"?(vector|postgis)\b/i;

type Step = { name: string; extensions?: string[]; load(client: pg.Client): Promise<void> };

export const postgres: Kind = async (recipe) => {
  if (recipe.path !== undefined) throw new InputError('a PostgreSQL store has no file, so it takes no "path"');
  const server = await Server.start(recipe.warn);
  try {
    await buildTemplate(server, recipe);
  } catch (error) {
    await server.stop();
    throw error;
  }
  return { open: (place) => PostgresStore.open(server, recipe, place), close: () => server.stop() };
};

/** The files run as an ordinary role, which can read no file and start no program. */
async function buildTemplate(server: Server, recipe: StoreRecipe): Promise<void> {
  const steps = await stepsOf(server, recipe);
  const login = { name: TEMPLATE, password: randomHex() };
  await server.asSuperuser([
    'GRANT SET ON PARAMETER session_replication_role TO PUBLIC',
    `CREATE ROLE ${TEMPLATE} LOGIN PASSWORD '${login.password}'`,
    `CREATE DATABASE ${TEMPLATE} OWNER ${TEMPLATE} STRATEGY file_copy`,
  ]);
  for (const { name, extensions = [] } of steps)
    for (const extension of extensions)
      await loading(name, () => server.asSuperuser([`CREATE EXTENSION IF NOT EXISTS ${extension}`], TEMPLATE));

  const client = await server.connect(login, '-c statement_timeout=60s');
  try {
    for (const { name, load } of steps) {
      await loading(name, () => load(client));
      await client.query('DISCARD ALL').catch(() => {
        throw new InputError(`${name} begins a transaction and does not commit it`);
      });
    }
    await loading('its files', async () => {
      await advanceSequences(client, await tablesOf(client));
      await new Reader(client, recipe.isIgnored).snapshot();
    });
  } finally {
    await client.end();
  }
  await server.asSuperuser([`ALTER ROLE ${TEMPLATE} NOLOGIN; ALTER DATABASE ${TEMPLATE} OWNER TO CURRENT_USER`]);
}

async function stepsOf(server: Server, { files, warn }: StoreRecipe): Promise<Step[]> {
  const isSqlite = (file: SeedFile): boolean => isSqliteDatabase(file) || /\.sqlite\.sql$/i.test(file.name);
  const forSqlite = files.slice(0, files.findLastIndex(isSqlite) + 1);
  const misplaced = forSqlite.find((file) => !isSqlite(file) && !isJsonFile(file));
  if (misplaced) throw new InputError(`${misplaced.name} must come after the SQLite files`);

  const steps: Step[] = [];
  if (forSqlite.length) {
    const { translate } = await import('./translate.ts');
    steps.push({
      name: forSqlite.map(({ name }) => name).join(', '),
      load: (client) => translate(forSqlite, client, warn),
    });
  }
  for (const file of files.slice(forSqlite.length)) {
    const { name } = file;
    if (isJsonFile(file))
      steps.push({ name, load: async (client) => applyEdits(client, await tablesOf(client), insertionsIn(file)) });
    else steps.push(scriptStep(name, statementsOf(await sqlOf(server, file))));
  }
  return steps;
}

function scriptStep(name: string, statements: Statement[]): Step {
  const others = statements.filter(({ sql }) => !SAFE_EXTENSION.test(sql));
  const extensions = statements.flatMap(({ sql }) => SAFE_EXTENSION.exec(sql)?.[1] ?? []);
  return { name, extensions, load: (client) => runScript(client, name, others) };
}

async function sqlOf(server: Server, { name, bytes }: SeedFile): Promise<string> {
  if (bytes.toString('latin1', 0, 5) === 'PGDMP')
    return server
      .unpack(bytes)
      .catch((error: unknown) => Promise.reject(new InputError(`${name}: ${messageOf(error)}`)));
  if (bytes.includes(0)) throw new InputError(`${name} is neither SQL in UTF-8 nor a dump in the custom format`);
  return decodeText(bytes).replaceAll('\r\n', '\n');
}
