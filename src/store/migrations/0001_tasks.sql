-- Users' and models' text is kept as json, not jsonb or text: only json takes NUL and lone surrogates.
-- Times that the code computes with are milliseconds since 1970.

-- A streaming task's row is rewritten 50 times a second. With room for that in its page, the table does not grow.
create table tasks (
  key bigint generated always as identity primary key,
  id text not null unique,
  owner text,
  parent_key bigint references tasks on delete cascade,
  workspace text,
  -- The metadata's values as strings, to filter by.
  labels jsonb not null,
  settings json not null,
  state json not null,
  version bigint not null default 0,
  -- Copied out of state for the statements that filter and fence by them.
  phase text not null default 'IDLE',
  active boolean not null default false,
  epoch bigint not null default 0,
  -- Counted per task: with a global serial, a reader could pass over a commit that lands late.
  seq bigint not null default 0,
  -- The workers that have written to it since its run began, the latest one last.
  workers text[] not null default '{}',
  started_at bigint not null,
  last_activity_at bigint not null,
  alive_at bigint not null default 0
) with (fillfactor = 40);

create index tasks_by_owner on tasks (owner, key);
create index tasks_by_phase on tasks (phase, key);
create index tasks_active on tasks (key) where active;
create index tasks_by_parent on tasks (parent_key) where parent_key is not null;
create index tasks_by_workspace on tasks (workspace);
create index tasks_by_label on tasks using gin (labels jsonb_path_ops);

create table events (
  task_key bigint not null references tasks on delete cascade,
  seq bigint not null,
  type text not null,
  -- The id of the message, steer, answer or cancel that the event accepts.
  input_id text,
  body json not null,
  primary key (task_key, seq)
);

create unique index events_by_input on events (task_key, input_id) where input_id is not null;
create index events_that_start on events (task_key, type, seq) where type in ('turn.started', 'run.started');

-- No foreign key: checking one for every few tokens costs more than removing the rows with their task.
create table deltas (
  task_key bigint not null,
  seq bigint not null,
  step text not null,
  batch uuid not null,
  body json not null,
  primary key (task_key, seq)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

create table images (
  task_key bigint not null references tasks on delete cascade,
  id text not null,
  ref json not null,
  bytes bytea not null,
  primary key (task_key, id)
);

create table errands (
  id text primary key,
  task_id text not null,
  body json not null,
  attempts int not null default 0,
  due_at timestamptz not null
);

create index errands_by_due on errands (due_at);

create table webhooks (
  id text primary key,
  task_key bigint not null references tasks on delete cascade,
  url text not null,
  receiver text not null,
  json text not null,
  attempts int not null default 0,
  due_at timestamptz not null default now()
);

create index webhooks_by_due on webhooks (due_at);
create index webhooks_by_task on webhooks (task_key);

create table idempotency_keys (
  owner text not null,
  key text not null,
  fingerprint text not null,
  task_id text,
  answer json,
  created_at timestamptz not null default now(),
  primary key (owner, key)
);

create index idempotency_keys_by_age on idempotency_keys (created_at);
create index idempotency_keys_by_task on idempotency_keys (task_id);

-- A server workspace is listed once its folder has been made. From then on a missing folder is an outage.
create table workspaces (
  owner text not null,
  name text not null,
  primary key (owner, name)
);

create table workers (
  id text primary key,
  -- Its advisory lock, held for as long as it lives.
  lock_id int generated always as identity,
  host text not null,
  pid int not null,
  pool text not null
);

-- Returns when the lock falls free or after about two seconds, without an error in the server's log.
-- A waiting statement holds a snapshot, which keeps every old version of a busy task's row from being reclaimed.
-- So the wait is cut into transactions, short ones while anything is being written.
create procedure await_unlock(class int, id int) language plpgsql as $$
declare
  deadline constant timestamptz := now() + interval '2 seconds';
  wait_ms int := 40;
  next_xid xid8;
begin
  while now() < deadline loop
    next_xid := pg_snapshot_xmax(pg_current_snapshot());
    perform set_config('lock_timeout', wait_ms::text, true);
    begin
      perform pg_advisory_xact_lock_shared(class, id);
      return;
    exception when lock_not_available then
      null;
    end;
    commit;
    wait_ms := case when pg_snapshot_xmax(pg_current_snapshot()) > next_xid then 40 else least(wait_ms * 3, 1000) end;
  end loop;
end $$;

create table leases (
  name text primary key,
  holder text not null,
  expires_at timestamptz not null
);
