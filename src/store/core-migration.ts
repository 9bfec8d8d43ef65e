import { randomUUID } from 'node:crypto';
import type { ColumnDefinitionBuilder, Kysely, Migration } from 'kysely';

export interface IdentityTables {
  store_identity: { id: string };
}

export const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();

export const coreMigration: Migration = {
  async up(db: Kysely<IdentityTables>): Promise<void> {
    await db.schema.createTable('store_identity').addColumn('id', 'text', required).execute();
    await db.insertInto('store_identity').values({ id: randomUUID() }).execute();

    await db.schema
      .createTable('documents')
      .addColumn('id', 'text', (column) => column.primaryKey())
      .addColumn('kind', 'text', required)
      .addColumn('created_ms', 'bigint', required)
      .addColumn('expires_ms', 'bigint', required)
      .addColumn('json', 'text', required)
      .execute();
    await db.schema.createIndex('documents_by_expiry').on('documents').column('expires_ms').execute();

    await db.schema
      .createTable('cache')
      .addColumn('kind', 'text', required)
      .addColumn('key', 'text', required)
      .addColumn('saved_ms', 'bigint', required)
      .addColumn('json', 'text', required)
      .addPrimaryKeyConstraint('cache_key', ['kind', 'key'])
      .execute();

    await db.schema
      .createTable('stop_receipts')
      .addColumn('run_id', 'text', required)
      .addColumn('account', 'text', required)
      .addColumn('task_id', 'text', required)
      .addColumn('model_id', 'text', required)
      .addColumn('state', 'text', required)
      .addColumn('evidence_json', 'text', required)
      .addColumn('sent_ms', 'bigint', required)
      .addColumn('settled_ms', 'bigint')
      .addPrimaryKeyConstraint('stop_receipts_key', ['run_id', 'account', 'task_id'])
      .execute();
    await db.schema.createIndex('stop_receipts_by_state').on('stop_receipts').columns(['state', 'account']).execute();
    await db.schema.createIndex('stop_receipts_by_task').on('stop_receipts').column('task_id').execute();
  },
};
