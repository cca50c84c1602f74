create table local_workspaces (
  key bigint generated always as identity primary key,
  owner text not null,
  name text not null,
  -- The folder that the name stands for, as its client identifies and labels it. Null until one connects.
  folder_id text,
  folder_label text,
  sandbox json,
  -- The one client that is given calls, for as long as it keeps polling.
  client text,
  lease_until timestamptz not null default '-infinity',
  unique (owner, name)
);

-- A call needs its session, so a worker that wakes up after the turn is over cannot leave one.
create table local_sessions (
  id text primary key,
  task_uid text not null
);

create index local_sessions_by_task on local_sessions (task_uid);

create table relayed_calls (
  key bigint generated always as identity primary key,
  workspace_key bigint not null references local_workspaces,
  -- The same for every attempt at a step. A step's row stays until its session closes, as the record that it ran.
  id text not null,
  -- Null for a clean-up, which waits for a client however long that takes, and goes once it is done.
  session text references local_sessions on delete cascade,
  call json not null,
  -- The client that claimed it last. While this is null, nothing of the call has happened.
  client text,
  withdrawn boolean not null default false,
  output json[] not null default '{}',
  output_chars int not null default 0,
  -- What the client asks to have recorded before it replaces a file, and what a worker has recorded.
  intent json,
  recorded_intent json,
  answer json,
  -- The answer is an error, which the step's next attempt clears.
  failed boolean not null default false,
  unique (workspace_key, id)
);

create index relayed_calls_pending on relayed_calls (workspace_key, key) where answer is null and not withdrawn;
create index relayed_calls_by_session on relayed_calls (session);
