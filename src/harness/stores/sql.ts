// What SQLite and PostgreSQL share: edits as statements, with quoted names and bound values.
import { z } from 'zod';
import { Fields } from '../bundle/contract.ts';
import type { Edit } from '../bundle/scenario.ts';
import { badEdit, collectionOf, noSuchCollection } from './edits.ts';
import type { SeedFile } from './kind.ts';
import { parseSeed } from './seeds.ts';

export type Column = { name: string; type: string };
/** `sql` is its name, quoted. */
export type Table = { name: string; sql: string; key: string[]; columns: Column[] };

export type Dialect = {
  parameter(position: number): string;
  /** Stands between an INSERT's columns and its values. */
  override: string;
  encode(value: unknown, column: Column): unknown;
  equals(column: Column, parameter: string): string;
};

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function statementFor(edit: Edit, tables: Table[], dialect: Dialect): { text: string; values: unknown[] } {
  const table = tables.find(({ name }) => name === collectionOf(edit));
  if (!table) throw noSuchCollection(edit, namesOf(tables));
  const values: unknown[] = [];
  const columnNamed = (name: string): Column => {
    const column = table.columns.find((each) => each.name === name);
    if (column) return column;
    throw badEdit(edit, `"${table.name}" has no column "${name}" (it has: ${namesOf(table.columns).join(', ')})`);
  };
  const bind = ([name, value]: [string, unknown]): string =>
    dialect.parameter(values.push(dialect.encode(value, columnNamed(name))));

  if ('put' in edit) {
    const [names, parameters] = [Object.keys(edit.row).map(quoteName), Object.entries(edit.row).map(bind)];
    const row = names.length ? `(${names}) ${dialect.override} VALUES (${parameters})` : 'DEFAULT VALUES';
    return { text: `INSERT INTO ${table.sql} ${row}`, values };
  }
  const conditions = Object.entries(edit.where).map(([name, value]) =>
    value === null
      ? `${quoteName(columnNamed(name).name)} IS NULL`
      : dialect.equals(columnNamed(name), bind([name, value])),
  );
  const where = conditions.length ? `WHERE ${conditions.join(' AND ')}` : '';
  if ('drop' in edit) return { text: `DELETE FROM ${table.sql} ${where}`, values };
  const settings = Object.entries(edit.set).map((field) => `${quoteName(field[0])} = ${bind(field)}`);
  return { text: `UPDATE ${table.sql} SET ${settings} ${where}`, values };
}

export function namesOf(named: { name: string }[]): string[] {
  return named.map(({ name }) => name);
}

/** From a JSON file of rows by table. */
export function insertionsIn(file: SeedFile): Edit[] {
  const tables = parseSeed(file, z.record(z.string(), z.array(Fields)));
  return Object.entries(tables).flatMap(([put, rows]) => rows.map((row) => ({ put, row })));
}
